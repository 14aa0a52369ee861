# docker-compose.yml publishes this list. Edit it in the Nacos console, and the dispatcher follows.
tasks:
  # The service sets a timer of this task with each order, and cancels it when the order is paid.
  - taskId: close_order
    name: Close an order at its deadline
    executorService: task-executor
    executorMethod: closeOrder
    retryCount: 5

  # Orders that were imported straight into the table have no timer.
  - taskId: order_timeout_close
    name: Close overdue orders that have no timer
    cron: "0 0 3 * * ?"
    timezone: Asia/Shanghai
    executorService: task-executor
    executorMethod: closeTimeoutOrder
    timeoutMs: 30000
    retryCount: 2
    enabled: true
