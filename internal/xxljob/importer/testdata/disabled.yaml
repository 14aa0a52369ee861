# Imported from XXL-JOB, whose admin ran in the time zone Asia/Shanghai.

defaults:
  timezone: Asia/Shanghai
  enabled: false # XXL-JOB still runs these jobs; nacron cutover start takes them over
  timeoutMs: 0
  route: first
  misfire: skip
  retryDelay: 10s # the pace of XXL-JOB's retries
  retryMaxDelay: 10s

alerts:
  channels:
    mail-bank:
      type: mail
      env: NACRON_ALERT_SMTP
      kinds: [failed, overdue, ledger]
      owners: [bank@example.com]
      to: [bank@example.com]
    mail-finance:
      type: mail
      env: NACRON_ALERT_SMTP
      kinds: [failed, overdue, ledger]
      owners: [财务]
      to: [finance@example.com, north@example.com]

tasks:
  # ===== billing 结算服务 =====

  # XXL-JOB job 1, running
  - taskId: billing.settle
    name: 日终结算（华东）
    owner: 财务
    cron: "0 0 2 * * ?"
    executorService: XXL_JOB@@billing
    executorMethod: settle
    params: '{"region": "east"}'
    misfire: once

  # XXL-JOB job 2, running
  - taskId: billing.settle-2
    name: 日终结算（华北）
    owner: 财务
    cron: "0 30 2 * * ? *"
    executorService: XXL_JOB@@billing
    executorMethod: settle
    params: |-
      region=north

        # not a comment
      limit: 10
    misfire: once

  # XXL-JOB job 3, running
  - taskId: billing.weekly
    name: "Weekly: statements 📄"
    owner: ops
    cron: "0 0 9 ? * 2" # weekday 1 is Sunday
    executorService: XXL_JOB@@billing
    executorMethod: weekly
    params: "a\r\nb "

  # XXL-JOB job 4, running
  - taskId: billing.pollBank
    name: Poll the bank
    owner: bank@example.com
    every: 7m
    executorService: XXL_JOB@@billing
    executorMethod: pollBank
    params: "007"

  # XXL-JOB job 5, stopped
  - taskId: billing.pollBank-5
    name: Old poll
    every: 90s
    executorService: XXL_JOB@@billing
    executorMethod: pollBank

  # XXL-JOB job 6, no schedule
  - taskId: billing.repair
    name: By hand
    owner: ops
    executorService: XXL_JOB@@billing
    executorMethod: repair

  # XXL-JOB job 7, running
  - taskId: billing.open
    name: Working days
    owner: ops
    cron: "0 0 9 ? * MON-FRI"
    executorService: XXL_JOB@@billing
    executorMethod: open

  # XXL-JOB job 8, stopped
  - taskId: billing.slip
    name: A slip
    owner: ops
    cron: "* 0/5 * * * ?"
    executorService: XXL_JOB@@billing
    executorMethod: slip

  # XXL-JOB job 33, running
  - taskId: billing.twice
    name: Full-width comma
    cron: "0 0 9 * * ?"
    executorService: XXL_JOB@@billing
    executorMethod: twice

  # ===== legacy By hand =====

  # XXL-JOB job 19, no schedule
  - taskId: legacy.sync
    executorService: XXL_JOB@@legacy
    executorMethod: sync

  # ===== orders Orders =====

  # XXL-JOB job 10, no schedule
  - taskId: orders.last
    executorService: XXL_JOB@@orders
    executorMethod: last
    timeoutMs: 90000
    route: last
    overlap: skip
    retryCount: 2

  # XXL-JOB job 11, no schedule
  - taskId: orders.round
    executorService: XXL_JOB@@orders
    executorMethod: round
    route: round-robin
    overlap: replace

  # XXL-JOB job 12, no schedule
  - taskId: orders.random
    executorService: XXL_JOB@@orders
    executorMethod: random
    timeoutMs: 31622400000
    route: random
    retryCount: 100

  # XXL-JOB job 13, no schedule
  - taskId: orders.hash
    executorService: XXL_JOB@@orders
    executorMethod: hash
    route: hash

  # XXL-JOB job 14, no schedule
  - taskId: orders.lfu
    executorService: XXL_JOB@@orders
    executorMethod: lfu
    route: round-robin

  # XXL-JOB job 15, no schedule
  - taskId: orders.lru
    executorService: XXL_JOB@@orders
    executorMethod: lru
    route: round-robin

  # XXL-JOB job 16, no schedule
  - taskId: orders.failover
    executorService: XXL_JOB@@orders
    executorMethod: failover

  # XXL-JOB job 17, no schedule
  - taskId: orders.busyover
    executorService: XXL_JOB@@orders
    executorMethod: busyover

  # XXL-JOB job 18, no schedule
  - taskId: orders.noRoute
    executorService: XXL_JOB@@orders
    executorMethod: noRoute

  # XXL-JOB job 20, stopped, but run as a child
  - taskId: orders.report
    # cron: "0 0 0 1 1 ? 2099"
    executorService: XXL_JOB@@orders
    executorMethod: report

  # XXL-JOB job 21, running
  - taskId: orders.close
    cron: "0 0/5 * * * ?"
    executorService: XXL_JOB@@orders
    executorMethod: close
    shards: per-instance
    route: round-robin
    children: [orders.report, billing.repair]

# Not imported:
# XXL-JOB job 31, "Orphan", stopped: job_group is "9"
# XXL-JOB job 30, "清理日志" of billing, RUNNING: glue_type is "GLUE_SHELL"
# XXL-JOB job 34, "Unix" of billing, stopped: cron "0 9 * * 1" is not Quartz's, which has 6 or 7 fields and "?" in one day field
# XXL-JOB job 35, "No rate" of billing, stopped: the rate "0" is not from 1 to 31622400 seconds
# XXL-JOB job 36, "A fork's own\n- taskId: injected" of billing, RUNNING: schedule_type "FIX_DELAY" is unknown
# XXL-JOB job 37, "No handler" of billing, stopped: executorMethod is required
# XXL-JOB job 38, "Huge" of billing, stopped: params are larger than 64 KiB as JSON; pass a key to the data instead
# XXL-JOB job 32, "月报" of 报表, stopped: the app name is "报表"
