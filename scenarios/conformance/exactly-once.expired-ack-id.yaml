name: exactly-once.expired-ack-id
description: Acking or extending an expired lease returns INVALID_ARGUMENT.
level: must
source: cloud.google.com/pubsub/docs/exactly-once-delivery
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, exactly_once: true}
steps:
  - publish: {topic: orders, messages: [a, b]}
  - receive: {from: invoices, expect: [a, b]}
  - wait: 20s
  - ack: {from: invoices, messages: [a], status: INVALID_ARGUMENT}
  - extend: {from: invoices, messages: [b], to: 30s, status: INVALID_ARGUMENT}
