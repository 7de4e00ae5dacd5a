name: seek.snapshot-outlives-subscription
description: >-
  A snapshot keeps its messages after the subscription from which it was created is deleted.
level: must
source: Snapshot.expire_time, CreateSnapshotRequest.subscription
subscriptions:
  source: {topic: orders, delivery: pull, ack_deadline: 2m}
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], reply: ack}
  - call: {method: CreateSnapshot, request: {name: $snapshots/kept, subscription: $source}}
  - call: {method: DeleteSubscription, request: {subscription: $source}}
  - wait: 1s
  - call: {method: Seek, request: {subscription: $invoices, snapshot: $snapshots/kept}}
  - receive: {from: invoices, expect: [a], within: 30s}
