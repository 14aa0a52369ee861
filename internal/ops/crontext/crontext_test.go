package crontext

import (
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
)

func TestSchedule(t *testing.T) {
	type s = api.Schedule
	nine := time.Date(2027, 1, 31, 1, 0, 0, 0, time.UTC).UnixMilli()
	for _, c := range []struct {
		schedule         s
		english, chinese string
	}{
		{s{}, "On request", "按需运行"},
		{s{Workdays: true, StartAt: nine}, "On request", "按需运行"},
		{s{EveryMs: 1000}, "Every second", "每秒"},
		{s{EveryMs: 5_400_000}, "Every 1 hour 30 minutes", "每 1 小时 30 分钟"},
		{s{EveryMs: 86_400_000}, "Every 24 hours", "每 24 小时"},
		{s{EveryMs: 1500}, "Every 1 second 500 milliseconds", "每 1 秒 500 毫秒"},
		{s{EveryMs: 300_000, Workdays: true}, "Every 5 minutes on working days", "每个工作日，每 5 分钟"},
		{s{FixedDelayMs: 30_000}, "30 seconds after each run ends", "每次运行结束 30 秒后"},
		{s{At: nine + 1500, Timezone: "Asia/Shanghai"}, "Once, at 2027-01-31 09:00:01.5", "仅一次，2027-01-31 09:00:01.5"},
		{s{Cron: "@hourly", StartAt: nine, EndAt: nine + 86_400_000, Timezone: "Asia/Shanghai"},
			"Every hour, starting 2027-01-31 09:00, until 2027-02-01 09:00", "每小时，2027-01-31 09:00 起，至 2027-02-01 09:00 止"},

		{s{Cron: "0 0 9 * * ?"}, "At 09:00 every day", "每天 09:00"},
		{s{Cron: "0 0 9 * * ?", Workdays: true}, "At 09:00 on working days", "每个工作日 09:00"},
		{s{Cron: "0 0 9 * * ?", Workdays: true, Calendar: "cn%s"}, "At 09:00 on working days (cn%s)", "每个工作日（cn%s）09:00"},
		{s{Cron: "0 0 9 15 * ?", Workdays: true, Calendar: "cn", CalendarShift: "earlier"}, "At 09:00 on the 15th of every month, or the working day before (cn)",
			"每月 15 日 09:00，遇休息日提前到上一个工作日（cn）"},
		{s{EveryMs: 172_800_000, CalendarShift: "later"}, "Every 48 hours, or the working day after", "每 48 小时，遇休息日顺延到下一个工作日"},
		{s{Cron: "0 0 9 * * ?", CalendarShift: "later"}, "At 09:00 on working days", "每个工作日 09:00"},
		{s{Cron: "0 0 9 * * ?", CalendarDay: -1}, "At 09:00 on the last working day of every month", "每月最后一个工作日 09:00"},
		{s{Cron: "0 0 9 * 1,7 ?", CalendarDay: 3}, "At 09:00 on the 3rd working day of January and July", "每年 1 月、7 月的第 3 个工作日 09:00"},
		{s{Cron: "0 0 9 ? * MON", Workdays: true}, "At 09:00 on Mondays, only on working days", "每周一 09:00，仅限工作日"},
		{s{Cron: "0 0 9 L * ?", CalendarDay: -2}, "At 09:00 on the last day of every month, only on the month's 2nd-to-last working day",
			"每月最后一天 09:00，仅限每月倒数第 2 个工作日"},

		{s{Cron: "0 0 9 ? * 1"}, "At 09:00 on Sundays", "每周日 09:00"},
		{s{Cron: "0 9 * * 1"}, "At 09:00 on Mondays", "每周一 09:00"},
		{s{Cron: "0 9 * * 6-7"}, "At 09:00 on Saturdays and Sundays", "每周六、周日 09:00"},
		{s{Cron: "0 9 * * 5L"}, "At 09:00 on the last Friday of every month", "每月最后一个周五 09:00"},
		{s{Cron: "@weekly"}, "At 00:00 on Sundays", "每周日 00:00"},
		{s{Cron: "@yearly"}, "At 00:00 on the 1st of January", "每年 1 月 1 日 00:00"},
		{s{Cron: "0 0 0 1,L * ?"}, "At 00:00 on the 1st and last day of every month", "每月 1 日、最后一天 00:00"},
		{s{Cron: "*/5 * * * *"}, "Every 5 minutes", "每 5 分钟"},
		{s{Cron: "*/45 * * * *"}, "At minutes 0 and 45 of every hour", "每小时的 0、45 分"},
		{s{Cron: "*/10 9-11,14-17 * * 1-5"}, "Every 10 minutes from 09:00 to 11:50 and from 14:00 to 17:50 on Monday to Friday",
			"每周一至周五 09:00 至 11:50、14:00 至 17:50，每 10 分钟"},
		{s{Cron: "0,20 9-17 * * *"}, "At minutes 0 and 20 of every hour from 09:00 to 17:20", "09:00 至 17:20，每小时的 0、20 分"},
		{s{Cron: "0 0 0 30 2 ?"}, "Never", "永不运行"},
		{s{Cron: "*/7 * * * *", Workdays: true}, "Cron */7 * * * *, only on working days", "Cron */7 * * * *，仅限工作日"},
		{s{Cron: "0 0 9 ? * MON,FRIL"}, "Cron 0 0 9 ? * MON,FRIL", "Cron 0 0 9 ? * MON,FRIL"},
		{s{Cron: "0 0 9 * * 1"}, "Cron 0 0 9 * * 1", "Cron 0 0 9 * * 1"},
	} {
		for l, want := range map[Language]string{English: c.english, Chinese: c.chinese} {
			if got := Schedule(c.schedule, l); got != want {
				t.Errorf("%+v:\n got %s\nwant %s", c.schedule, got, want)
			}
		}
	}
}

func TestAnInstantWithNoZoneNamesItsOffset(t *testing.T) {
	at := time.Date(2027, 1, 31, 1, 0, 0, 0, time.UTC)
	text := strings.TrimPrefix(Schedule(api.Schedule{At: at.UnixMilli()}, English), "Once, at ")
	if strings.HasSuffix(text, "UTC") {
		text += "+00:00"
	}
	if got, err := time.Parse("2006-01-02 15:04 UTC-07:00", text); err != nil || !got.Equal(at) {
		t.Errorf("%q reads as %v, %v", text, got, err)
	}
}
