defaults: {executorService: shop}
tasks:
  - {taskId: closeOrders, every: 1s, executorMethod: closeOrders}

  # These have no schedule, and run on request or as a child.
  - {taskId: refund, executorMethod: refund}
  - {taskId: sumOrders, executorMethod: sumOrders, shards: 3, children: [report]}
  - {taskId: report, executorMethod: report}
