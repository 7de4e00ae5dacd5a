name: seek.exactly-once
description: >-
  A seek redelivers acked messages even with exactly-once delivery, and invalidates earlier ack ids.
level: must
source: cloud.google.com/pubsub/docs/replay-overview
subscriptions:
  invoices:
    topic: orders
    delivery: pull
    ack_deadline: 2m
    exactly_once: true
    api: {retainAckedMessages: true}
steps:
  - publish: {topic: orders, messages: [acked]}
  - receive: {from: invoices, expect: [acked], reply: ack}
  - publish: {topic: orders, messages: [held]}
  - receive: {from: invoices, expect: [held], save: {stale: ackId}}
  - call: {method: Seek, request: {subscription: $invoices, time: $acked.publish_time - 1m}}
  - receive: {from: invoices, expect: [acked], within: 30s}
  - call:
      method: Acknowledge
      request: {subscription: $invoices, ackIds: [$stale]}
      status: refused
