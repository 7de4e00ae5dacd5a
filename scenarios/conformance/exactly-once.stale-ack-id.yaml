name: exactly-once.stale-ack-id
description: >-
  After a redelivery, only the latest ack id is valid; an earlier one returns INVALID_ARGUMENT.
level: must
source: cloud.google.com/pubsub/docs/exactly-once-delivery
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 20s, exactly_once: true}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], save: {stale: ackId}, reply: nack}
  - receive: {from: invoices, expect: [a], within: 30s}
  - call:
      method: Acknowledge
      request: {subscription: $invoices, ackIds: [$stale]}
      status: INVALID_ARGUMENT
  - ack: {from: invoices, messages: [a]}
