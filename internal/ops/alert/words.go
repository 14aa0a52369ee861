package alert

import "github.com/nacron/nacron/internal/ops/api"

// words are a language's parts of a message.
type words struct {
	// once, again and over head an alert: the first time, with a count, and once it has gone.
	once, again, over map[api.Kind]string
	// since follows the head of a concern that is over by the time it is told.
	since map[state]string
	// recovered heads a good run after a failed or slow one.
	recovered map[api.Kind]string
	// counts are for the title, by topic.
	counts map[string]string

	colon, comma, name, timers             string
	owner, service, run, time, list, cause string
	heldUp, moreHeldUp                     string
	more, testTitle, testText              string
}

var languages = map[string]*words{
	"en": {
		once: map[api.Kind]string{api.Failed: "Failed", api.Slow: "Slow", api.Stuck: "Stuck", api.Overdue: "Overdue",
			api.Rejected: "Edit rejected", api.Ledger: "Ledger trouble", api.Calendar: "Calendar needs extending", api.Nacos: "Nacos trouble",
			api.Held: "Held up", api.Late: "Not done in time"},
		again: map[api.Kind]string{api.Failed: "Failed %d times", api.Slow: "Slow %d times", api.Overdue: "Overdue %d times",
			api.Stuck: "Stuck %d times", api.Rejected: "%d edits rejected", api.Ledger: "Ledger trouble %d times",
			api.Calendar: "Calendar needs extending, %d notices", api.Nacos: "Nacos trouble %d times",
			api.Held: "Held up %d times", api.Late: "Not done in time, %d times"},
		over: map[api.Kind]string{api.Failed: "Failure no longer reported", api.Slow: "Slowness no longer reported",
			api.Stuck: "No longer stuck", api.Overdue: "No longer overdue", api.Rejected: "No longer rejected", api.Ledger: "Ledger trouble no longer reported",
			api.Calendar: "Calendar no longer reported", api.Nacos: "No more Nacos trouble",
			api.Held: "No longer held up", api.Late: "No longer late"},
		since:     map[state]string{recovered: "%s, then recovered", ended: "%s, now ended"},
		recovered: map[api.Kind]string{api.Failed: "Recovered", api.Slow: "Back to speed"},
		counts: map[string]string{"failed": "%d failed", "slow": "%d slow", "overdue": "%d overdue", "rejected": "%d rejected",
			"stuck": "%d stuck", "ledger": "%d about ledgers", "nacos": "%d about Nacos", "calendar": "%d with a calendar to extend",
			"held": "%d held up", "late": "%d not done in time", "recovered": "%d recovered", "ended": "%d ended"},
		colon: ": ", comma: ", ", name: " (%s)", timers: "timers of %s",
		owner: "Owner", service: "Service", run: "Run", time: "Time", list: "List", cause: "Cause",
		heldUp: "Holds up", moreHeldUp: " and %d more",
		more:      "… and %d more",
		testTitle: "Test",
		testText:  "This is a test of the channel %s. Nothing is wrong.",
	},
	"zh": {
		once: map[api.Kind]string{api.Failed: "执行失败", api.Slow: "执行过慢", api.Stuck: "执行卡住", api.Overdue: "逾期未执行",
			api.Rejected: "修改被拒绝", api.Ledger: "台账异常", api.Calendar: "日历需要续期", api.Nacos: "Nacos 异常",
			api.Held: "被上游阻塞", api.Late: "未按时完成"},
		again: map[api.Kind]string{api.Failed: "执行失败 %d 次", api.Slow: "执行过慢 %d 次", api.Overdue: "逾期 %d 次",
			api.Stuck: "执行卡住 %d 次", api.Rejected: "修改被拒绝 %d 次", api.Ledger: "台账异常 %d 次",
			api.Calendar: "日历需要续期，已提示 %d 次", api.Nacos: "Nacos 异常 %d 次",
			api.Held: "被上游阻塞 %d 次", api.Late: "未按时完成 %d 次"},
		over: map[api.Kind]string{api.Failed: "失败告警已结束", api.Slow: "过慢告警已结束",
			api.Stuck: "不再卡住", api.Overdue: "不再逾期", api.Rejected: "修改不再被拒绝", api.Ledger: "台账告警已结束",
			api.Calendar: "日历告警已结束", api.Nacos: "Nacos 异常已结束",
			api.Held: "不再被上游阻塞", api.Late: "未按时完成的告警已结束"},
		since:     map[state]string{recovered: "%s，现已恢复", ended: "%s，现已结束"},
		recovered: map[api.Kind]string{api.Failed: "已恢复", api.Slow: "耗时已恢复正常"},
		counts: map[string]string{"failed": "%d 项失败", "slow": "%d 项过慢", "overdue": "%d 项逾期", "rejected": "%d 项修改被拒绝",
			"stuck": "%d 项卡住", "ledger": "%d 项台账异常", "nacos": "%d 项 Nacos 异常", "calendar": "%d 项日历需要续期",
			"held": "%d 项被上游阻塞", "late": "%d 项未按时完成", "recovered": "%d 项已恢复", "ended": "%d 项已结束"},
		colon: "：", comma: "，", name: "（%s）", timers: "%s 的定时器",
		owner: "负责人", service: "服务", run: "批次", time: "时间", list: "任务清单", cause: "原因",
		heldUp: "受阻的下游", moreHeldUp: "，另有 %d 个",
		more:      "……另有 %d 项",
		testTitle: "测试",
		testText:  "这是告警通道 %s 的测试消息，无需处理。",
	},
}
