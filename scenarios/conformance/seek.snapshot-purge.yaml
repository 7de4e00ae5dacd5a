name: seek.snapshot-purge
description: >-
  Seeking to a snapshot acks the messages that were acked at its creation.
level: should
source: Snapshot, cloud.google.com/pubsub/docs/replay-overview
subscriptions:
  source: {topic: orders, delivery: pull, ack_deadline: 2m}
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [acked, unacked]}
  - receive: {from: source, expect: [acked, unacked], reply: {acked: ack}}
  - wait: 2s
  - call: {method: CreateSnapshot, request: {name: $snapshots/kept, subscription: $source}}
  - call: {method: Seek, request: {subscription: $invoices, snapshot: $snapshots/kept}}
  - receive: {from: invoices, expect: [unacked], allow: [acked], reply: {unacked: ack, acked: nack}}
  - quiet: {from: invoices, for: 15s, starts_within: 30s, allow: [unacked]}
