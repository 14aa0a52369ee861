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
