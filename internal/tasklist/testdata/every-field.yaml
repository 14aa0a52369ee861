defaults:
  timezone: Asia/Shanghai
  executorService: task-executor
tasks:
  - taskId: report
    name: Daily report
    owner: finance
    cron: "0 30 9 ? * MON-FRI"
    timezone: Europe/Berlin
    executorService: FINANCE@@reports
    executorMethod: buildReport
    params:
      account: 12345678901234567890123
      rate: 0.10
      since: 2027-01-31
      regions: [north, south]
    timeoutMs: 600000
    retryCount: 3
    retryDelay: 90s
    retryMaxDelay: 1h
    enabled: false
    route: hash
    overlap: skip
    misfire: all
    catchUp: 3d
    groupSize: 20
    startAt: 2027-01-01T00:00:00+08:00
    endAt: 2027-12-31 23:59:59
  - taskId: sweep
    cron: "0 0/5 * * * ?"
    executorMethod: sweep
