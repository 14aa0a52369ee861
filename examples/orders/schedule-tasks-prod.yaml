# docker-compose.yml publishes this list. Edit it in the Nacos console, and the dispatcher follows.
tasks:
  - taskId: order_timeout_close
    name: Close overdue orders
    cron: "0/5 * * * * ?"
    executorService: task-executor
    executorMethod: closeTimeoutOrder
    timeoutMs: 30000
    retryCount: 2
    enabled: true
