tasks:
  - taskId: order_timeout_close
    cron: "* * * * * ?"
    executorService: task-executor
    executorMethod: closeTimeoutOrder
