package schedule_test

import (
	"fmt"
	"log"
	"time"

	"github.com/nacron/nacron/pkg/schedule"
)

func ExampleCron() {
	zone, err := schedule.Zone("Asia/Shanghai")
	if err != nil {
		log.Fatal(err)
	}
	lastWeekday, err := schedule.Cron("0 0 18 LW * ?", zone)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(lastWeekday.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, zone)).Format(time.RFC3339))
	// Output: 2027-01-29T18:00:00+08:00
}
