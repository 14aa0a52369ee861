# Edit and save this file while the demo runs. Try another cron, "enabled: false", or a typo.
tasks:
  - taskId: order_timeout_close
    name: Close overdue orders
    cron: "0/2 * * * * ?"
    executorService: task-executor
    executorMethod: closeTimeoutOrder
    retryCount: 2
    enabled: true
    params:
      # With true, each first attempt closes its orders and then fails: see them rolled back, and closed by the retry.
      failFirstAttempt: false

  # This task has no schedule. The shop sets a timer for each web order, and cancels it when the order is paid.
  - taskId: close_order
    name: Close a web order at its deadline
    executorService: task-executor
    executorMethod: closeOrder
    retryCount: 5

  # These five are a workflow, which runs each night. The demo also runs it as it starts, and retries the step that fails.
  - taskId: close_day
    name: Close the day's books
    cron: "0 0 2 * * ?"
    timezone: Asia/Shanghai
    executorService: task-executor
    executorMethod: settle
  - taskId: load_orders
    after: [close_day]
    executorService: task-executor
    executorMethod: settle
  - taskId: load_refunds
    after: [close_day]
    executorService: task-executor
    executorMethod: settle
    params:
      failUntilRetried: true
  - taskId: reconcile
    after: [load_orders, load_refunds]
    executorService: task-executor
    executorMethod: settle
  - taskId: page
    name: Page whoever is on call
    after: [reconcile]
    when: failed
    executorService: task-executor
    executorMethod: settle
