# Prometheus rules for Nacron. Counters are summed over the dispatchers. Gauges are the same on all of them, so the
# rules take their maximum. The counters of timers are each executor's own, which every dispatcher repeats, so the rules
# take the maximum for each executor and sum those.
groups:
  - name: nacron
    rules:
      # A dispatcher forgets the last success when it restarts. This remembers it, until an hour after the task has
      # left the lists or the last dispatcher has gone.
      - record: nacron:task_last_success_timestamp_seconds
        expr: |
          max by (env, task_id) (
            nacron_task_last_success_timestamp_seconds or last_over_time(nacron:task_last_success_timestamp_seconds[1h])
          )
          and on (env, task_id) last_over_time(nacron_task_enabled[1h])

      - alert: NacronNoDispatcher
        expr: |
          (
            count by (env) (last_over_time(nacron_start_timestamp_seconds[1d]))
            unless count by (env) (nacron_start_timestamp_seconds)
          )
          or on () absent(nacron_start_timestamp_seconds)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No dispatcher{{ with $labels.env }} of {{ . }}{{ end }} can be scraped, so nothing may be running"

      - alert: NacronRunsOverdue
        expr: max by (env, executor_service) (nacron_concerns{kind="overdue"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Tasks of {{ $labels.executor_service }} with a run that should have started: {{ $value }}"

      - alert: NacronNotDoneInTime
        expr: max by (env, executor_service) (nacron_concerns{kind="late"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Tasks of {{ $labels.executor_service }} with a run that has no outcome within its expectWithin: {{ $value }}"

      - alert: NacronStepHeldUp
        expr: max by (env, executor_service) (nacron_concerns{kind="held"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Tasks of {{ $labels.executor_service }} whose upstream run is missing or came too late: {{ $value }}"

      - alert: NacronNoExecutor
        expr: max by (env, executor_service) (nacron_concerns{kind="waiting"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tasks of {{ $labels.executor_service }} that no instance can take: {{ $value }}"

      - alert: NacronLedgerTrouble
        expr: max by (env, executor_service) (nacron_concerns{kind="ledger"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The ledger of {{ $labels.executor_service }} cannot be written, has gone back, or is not the same for all its instances or dispatchers"

      - alert: NacronRunStuck
        expr: max by (env, executor_service) (nacron_concerns{kind="stuck"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Tasks of {{ $labels.executor_service }} with a run that is stuck: {{ $value }}"

      - alert: NacronCalendarEnds
        expr: max by (env, executor_service) (nacron_concerns{kind="calendar"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Tasks of {{ $labels.executor_service }} whose calendar has run out, or will within 30 days: {{ $value }}"

      - alert: NacronRunFailed
        expr: |
          sum by (env, executor_service) (
            nacron_runs_total{outcome="failed"}
              and ignoring (executor_service, outcome) time() - nacron_start_timestamp_seconds < 600
            or increase(nacron_runs_total{outcome="failed"}[10m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.executor_service }} has failed, with no retry left"

      - alert: NacronTaskFailing
        expr: max by (env, executor_service) (last_over_time(nacron_concerns{kind="failed"}[5m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Tasks of {{ $labels.executor_service }} that have not succeeded since they failed: {{ $value }}"

      - alert: NacronAttemptsFailing
        expr: |
          sum by (env, executor_service) (rate(nacron_attempts_total{result=~"error|panic|timeout|partial|lost"}[10m]))
          / sum by (env, executor_service) (rate(nacron_attempts_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts of {{ $labels.executor_service }} fail"

      # Runs are skipped just after a start, before the first scrape, where increase() cannot see them.
      - alert: NacronRunsMissed
        expr: |
          sum by (env, executor_service) (
            nacron_skipped_runs_total{reason=~"misfire|catch_up"}
              and ignoring (executor_service, reason) time() - nacron_start_timestamp_seconds < 600
            or increase(nacron_skipped_runs_total{reason=~"misfire|catch_up"}[10m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "Runs of {{ $labels.executor_service }} were skipped, as nobody could deliver them in time"

      - alert: NacronRunsLate
        expr: |
          histogram_quantile(0.9, sum by (env, executor_service, le) (rate(nacron_run_lateness_seconds_bucket[10m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One in ten runs of {{ $labels.executor_service }} starts more than 5 s late"

      # Timers that are overdue, cannot fire or stay failed are concerns, and so fire the rules above.
      - alert: NacronTimerFailed
        expr: |
          sum by (env, executor_service) (
            max by (env, executor_service, executor) (increase(nacron_timer_runs_total{outcome="failed"}[10m]))
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "A timer of {{ $labels.executor_service }} has failed, and is kept until somebody retries or cancels it"

      - alert: NacronTimerAttemptsFailing
        expr: |
          sum by (env, executor_service) (
            max by (env, executor_service, executor, reason) (
              rate(nacron_timer_failed_attempts_total{reason=~"error|panic|timeout|partial|lost"}[10m])
            )
          )
          / sum by (env, executor_service) (
            max by (env, executor_service, executor) (rate(nacron_timer_attempt_duration_seconds_count[10m]))
          ) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts at timers of {{ $labels.executor_service }} fail"

      - alert: NacronTimersLate
        expr: |
          sum by (env, executor_service) (max by (env, executor_service, executor) (rate(nacron_timer_lateness_seconds_sum[10m])))
          / sum by (env, executor_service) (max by (env, executor_service, executor) (rate(nacron_timer_lateness_seconds_count[10m])))
          > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The timers of {{ $labels.executor_service }} start {{ $value | humanizeDuration }} late on average"

      - alert: NacronListRejected
        expr: max by (env) (nacron_list_faults) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A task list of {{ $labels.env }} is not in force as it is written; the log names the line"

      - alert: NacronNacosTrouble
        expr: max by (env) (nacron_nacos_concerns) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Nacos refuses the password of a dispatcher of {{ $labels.env }}, or gives it a beta release or an old list"

      - alert: NacronAlertsUndelivered
        expr: sum by (env, channel_type) (increase(nacron_alerts_total{result="failed"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Nacron could not send its own alerts by {{ $labels.channel_type }}"
