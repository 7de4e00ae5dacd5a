name: seek.no-target
description: A Seek with neither a time nor a snapshot is rejected.
level: should
source: SeekRequest
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call: {method: Seek, request: {subscription: $invoices}, status: refused}
