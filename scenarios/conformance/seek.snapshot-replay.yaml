name: seek.snapshot-replay
description: >-
  Seeking to a snapshot delivers the messages that were unacked at its creation and all later ones,
  on any subscription of the topic.
level: must
source: CreateSnapshotRequest.subscription, cloud.google.com/pubsub/docs/replay-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [acked, unacked]}
  - receive: {from: invoices, expect: [acked, unacked], reply: {acked: ack}}
  - call: {method: CreateSnapshot, request: {name: $snapshots/kept, subscription: $invoices}}
  - ack: {from: invoices, messages: [unacked]}
  - publish: {topic: orders, messages: [later]}
  - receive: {from: invoices, expect: [later], reply: ack}
  - wait: 1s
  - call: {method: Seek, request: {subscription: $invoices, snapshot: $snapshots/kept}}
  - receive: {from: invoices, expect: [unacked, later], within: 25s}
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/newer, topic: $orders, ackDeadlineSeconds: 60}
  - call: {method: Seek, request: {subscription: $subscriptions/newer, snapshot: $snapshots/kept}}
  - receive: {from: $subscriptions/newer, expect: [unacked, later], allow: [acked], within: 25s}
