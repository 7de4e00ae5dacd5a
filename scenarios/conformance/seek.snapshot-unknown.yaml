name: seek.snapshot-unknown
description: Seeking to an unknown snapshot, or deleting one, returns NOT_FOUND.
level: must
source: cloud.google.com/pubsub/docs/error-codes
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: Seek
      request: {subscription: $invoices, snapshot: $snapshots/missing}
      status: NOT_FOUND
  - call: {method: DeleteSnapshot, request: {snapshot: $snapshots/missing}, status: NOT_FOUND}
