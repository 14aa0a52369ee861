# For "promtool test rules".
rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a dispatcher is replaced and all is well
    interval: 1m
    input_series:
      - {series: 'nacron_start_timestamp_seconds{env="prod", instance="old"}', values: -9999x20 stale}
      - {series: 'nacron_start_timestamp_seconds{env="prod", instance="new"}', values: _x22 1300x30}
      - {series: 'nacron_runs_total{env="prod", instance="old", executor_service="shop", outcome="failed"}', values: 7x20 stale}
      - {series: 'nacron_runs_total{env="prod", instance="new", executor_service="shop", outcome="failed"}', values: _x22 0+0x30}
      - {series: 'nacron_skipped_runs_total{env="prod", instance="old", executor_service="shop", reason="misfire"}', values: 7x20 stale}
      - {series: 'nacron_skipped_runs_total{env="prod", instance="new", executor_service="shop", reason="overlap"}', values: _x22 1+1x30}
      - {series: 'nacron_concerns{env="prod", instance="new", executor_service="shop", kind="overdue"}', values: _x22 1 0+0x29}
      - {series: 'nacron_concerns{env="prod", instance="new", executor_service="shop", kind="waiting"}', values: _x22 1 1 0+0x28}
      - {series: 'nacron_list_faults{env="prod", instance="new"}', values: _x22 1 0+0x29}
      - {series: 'nacron_attempts_total{env="prod", instance="old", executor_service="shop", result="interrupted"}', values: 0+9x20 stale}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 50m, exp_samples: []}

  - name: the last success outlives a restart, and not its task
    interval: 1m
    input_series:
      - {series: 'nacron_task_enabled{env="prod", instance="old", task_id="daily"}', values: 1x10 stale}
      - {series: 'nacron_task_enabled{env="prod", instance="new", task_id="daily"}', values: _x30 1x170 stale}
      - {series: 'nacron_task_last_success_timestamp_seconds{env="prod", instance="old", task_id="daily"}', values: 60x10 stale}
      - {series: 'nacron_task_last_success_timestamp_seconds{env="prod", instance="new", task_id="daily"}', values: _x180 10800x20 stale}
    promql_expr_test:
      - expr: nacron:task_last_success_timestamp_seconds + 0
        eval_time: 170m
        exp_samples: [{labels: '{env="prod", task_id="daily"}', value: 60}]
      - expr: nacron:task_last_success_timestamp_seconds + 0
        eval_time: 190m
        exp_samples: [{labels: '{env="prod", task_id="daily"}', value: 10800}]
      - {expr: 'nacron:task_last_success_timestamp_seconds', eval_time: 270m, exp_samples: []}

  - name: one environment loses its dispatchers
    interval: 1m
    input_series:
      - {series: 'nacron_start_timestamp_seconds{env="prod", instance="a"}', values: 0+0x5 stale}
      - {series: 'nacron_start_timestamp_seconds{env="prod", instance="b"}', values: 0+0x15 stale}
      - {series: 'nacron_start_timestamp_seconds{env="test", instance="c"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: NacronNoDispatcher, eval_time: 15m, exp_alerts: []}
      - alertname: NacronNoDispatcher
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, env: prod}
            exp_annotations: {summary: "No dispatcher of prod can be scraped, so nothing may be running"}

  - name: nothing is scraped at all
    interval: 1m
    alert_rule_test:
      - alertname: NacronNoDispatcher
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No dispatcher can be scraped, so nothing may be running"}

  - name: two dispatchers make one alert of each concern
    interval: 1m
    input_series:
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="overdue"}', values: 2x20}
      - {series: 'nacron_concerns{env="prod", instance="b", executor_service="shop", kind="overdue"}', values: 2x20}
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="waiting"}', values: 3x20}
      - {series: 'nacron_concerns{env="prod", instance="b", executor_service="shop", kind="waiting"}', values: 3x20}
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="failed"}', values: 1x8 stale _ 1x9}
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="stuck"}', values: 1x20}
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="calendar"}', values: 4x20}
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="late"}', values: 5x20}
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="held"}', values: 6x20}
      - {series: 'nacron_concerns{env="prod", instance="a", executor_service="shop", kind="ledger"}', values: 1x20}
      - {series: 'nacron_list_faults{env="prod", instance="a"}', values: 1x20}
      - {series: 'nacron_list_faults{env="prod", instance="b"}', values: 1x20}
      - {series: 'nacron_nacos_concerns{env="prod", instance="b"}', values: 1x20}
    alert_rule_test:
      - alertname: NacronNacosTrouble
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod}
            exp_annotations: {summary: "Nacos refuses the password of a dispatcher of prod, or gives it a beta release or an old list"}
      - alertname: NacronRunsOverdue
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, env: prod, executor_service: shop}
            exp_annotations: {summary: "Tasks of shop with a run that should have started: 2"}
      - alertname: NacronNoExecutor
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "Tasks of shop that no instance can take: 3"}
      - alertname: NacronLedgerTrouble
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "The ledger of shop cannot be written, has gone back, or is not the same for all its instances or dispatchers"}
      - alertname: NacronNotDoneInTime
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, env: prod, executor_service: shop}
            exp_annotations: {summary: "Tasks of shop with a run that has no outcome within its expectWithin: 5"}
      - alertname: NacronStepHeldUp
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "Tasks of shop whose upstream run is missing or came too late: 6"}
      - alertname: NacronCalendarEnds
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "Tasks of shop whose calendar has run out, or will within 30 days: 4"}
      - alertname: NacronRunStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "Tasks of shop with a run that is stuck: 1"}
      - alertname: NacronTaskFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, env: prod, executor_service: shop}
            exp_annotations: {summary: "Tasks of shop that have not succeeded since they failed: 1"}
      - alertname: NacronListRejected
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod}
            exp_annotations: {summary: "A task list of prod is not in force as it is written; the log names the line"}

  - name: counts from before the first scrape, and later ones
    interval: 1m
    input_series:
      - {series: 'nacron_start_timestamp_seconds{env="prod"}', values: 0+0x50}
      - {series: 'nacron_runs_total{env="prod", executor_service="shop", outcome="failed"}', values: 1x29 2x20}
      - {series: 'nacron_skipped_runs_total{env="prod", executor_service="shop", reason="catch_up"}', values: 90x29 91x20}
      - {series: 'nacron_alerts_total{env="prod", channel_type="lark", result="failed"}', values: 0+0x29 1x20}
    alert_rule_test:
      - alertname: NacronRunFailed
        eval_time: 1m
        exp_alerts: &failed
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "A run of shop has failed, with no retry left"}
      - alertname: NacronRunsMissed
        eval_time: 1m
        exp_alerts: &missed
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "Runs of shop were skipped, as nobody could deliver them in time"}
      - {alertname: NacronRunFailed, eval_time: 20m, exp_alerts: []}
      - {alertname: NacronRunsMissed, eval_time: 20m, exp_alerts: []}
      - {alertname: NacronAlertsUndelivered, eval_time: 20m, exp_alerts: []}
      - {alertname: NacronRunFailed, eval_time: 31m, exp_alerts: *failed}
      - {alertname: NacronRunsMissed, eval_time: 31m, exp_alerts: *missed}
      - alertname: NacronAlertsUndelivered
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, channel_type: lark}
            exp_annotations: {summary: "Nacron could not send its own alerts by lark"}

  - name: one service is late and failing, and another is not
    interval: 1m
    input_series:
      - {series: 'nacron_attempts_total{env="prod", executor_service="shop", result="timeout"}', values: 0+3x20}
      - {series: 'nacron_attempts_total{env="prod", executor_service="shop", result="success"}', values: 0+1x20}
      - {series: 'nacron_attempts_total{env="prod", executor_service="bank", result="error"}', values: 0+1x20}
      - {series: 'nacron_attempts_total{env="prod", executor_service="bank", result="success"}', values: 0+3x20}
      - {series: 'nacron_run_lateness_seconds_bucket{env="prod", executor_service="shop", le="5"}', values: 0+80x20}
      - {series: 'nacron_run_lateness_seconds_bucket{env="prod", executor_service="shop", le="15"}', values: 0+100x20}
      - {series: 'nacron_run_lateness_seconds_bucket{env="prod", executor_service="shop", le="+Inf"}', values: 0+100x20}
      - {series: 'nacron_run_lateness_seconds_bucket{env="prod", executor_service="bank", le="5"}', values: 0+95x20}
      - {series: 'nacron_run_lateness_seconds_bucket{env="prod", executor_service="bank", le="15"}', values: 0+100x20}
      - {series: 'nacron_run_lateness_seconds_bucket{env="prod", executor_service="bank", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: NacronAttemptsFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "75% of the attempts of shop fail"}
      - alertname: NacronRunsLate
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "One in ten runs of shop starts more than 5 s late"}

  - name: two dispatchers tell of the timers of one executor, and one of another's
    interval: 1m
    input_series:
      - {series: 'nacron_timer_lateness_seconds_sum{env="prod", executor_service="shop", executor="a", instance="d1"}', values: 0+600x20}
      - {series: 'nacron_timer_lateness_seconds_count{env="prod", executor_service="shop", executor="a", instance="d1"}', values: 0+60x20}
      - {series: 'nacron_timer_attempt_duration_seconds_count{env="prod", executor_service="shop", executor="a", instance="d1"}', values: 0+60x20}
      - {series: 'nacron_timer_failed_attempts_total{env="prod", executor_service="shop", executor="a", instance="d1", reason="error"}', values: 0+60x20}
      - {series: 'nacron_timer_lateness_seconds_sum{env="prod", executor_service="shop", executor="a", instance="d2"}', values: 0+600x20}
      - {series: 'nacron_timer_lateness_seconds_count{env="prod", executor_service="shop", executor="a", instance="d2"}', values: 0+60x20}
      - {series: 'nacron_timer_attempt_duration_seconds_count{env="prod", executor_service="shop", executor="a", instance="d2"}', values: 0+60x20}
      - {series: 'nacron_timer_failed_attempts_total{env="prod", executor_service="shop", executor="a", instance="d2", reason="error"}', values: 0+60x20}
      - {series: 'nacron_timer_lateness_seconds_sum{env="prod", executor_service="shop", executor="b", instance="d1"}', values: 0+120x20}
      - {series: 'nacron_timer_lateness_seconds_count{env="prod", executor_service="shop", executor="b", instance="d1"}', values: 0+60x20}
      - {series: 'nacron_timer_attempt_duration_seconds_count{env="prod", executor_service="shop", executor="b", instance="d1"}', values: 0+60x20}
      - {series: 'nacron_timer_failed_attempts_total{env="prod", executor_service="shop", executor="b", instance="d1", reason="error"}', values: 0+30x20}
      - {series: 'nacron_timer_runs_total{env="prod", executor_service="shop", executor="a", instance="d1", outcome="failed"}', values: 0 0 1+0x18}
    alert_rule_test:
      - alertname: NacronTimerFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "A timer of shop has failed, and is kept until somebody retries or cancels it"}
      - {alertname: NacronTimerFailed, eval_time: 18m, exp_alerts: []}
      - alertname: NacronTimerAttemptsFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "75% of the attempts at timers of shop fail"}
      - alertname: NacronTimersLate
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, env: prod, executor_service: shop}
            exp_annotations: {summary: "The timers of shop start 6s late on average"}
