name: seek.snapshot-wrong-topic
description: Seeking to a snapshot of another topic is rejected.
level: must
source: SeekRequest.snapshot
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
  refunds: {topic: returns, delivery: pull, ack_deadline: 2m}
steps:
  - call: {method: CreateSnapshot, request: {name: $snapshots/kept, subscription: $invoices}}
  - call: {method: Seek, request: {subscription: $invoices, snapshot: $snapshots/kept}}
  - call:
      method: Seek
      request: {subscription: $refunds, snapshot: $snapshots/kept}
      status: FAILED_PRECONDITION or INVALID_ARGUMENT
