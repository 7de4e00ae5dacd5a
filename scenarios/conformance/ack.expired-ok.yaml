name: ack.expired-ok
description: Without exactly-once delivery, acking or extending an expired lease returns OK.
level: must
source: cloud.google.com/pubsub/docs/exactly-once-delivery
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a, b]}
  - receive: {from: invoices, expect: [a, b]}
  - wait: 16s
  - extend: {from: invoices, messages: [a], to: 30s}
  - ack: {from: invoices, messages: [b]}
