name: dead-letter.attempt-counter
description: >-
  With a dead-letter policy, the delivery attempt starts at 1 and increments with each nack and each
  lease expiry.
level: should
source: ReceivedMessage.delivery_attempt
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, dead_letter: {max_attempts: 5}}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], fields: {a: {deliveryAttempt: 1}}, reply: nack}
  - receive: {from: invoices, expect: [a], fields: {a: {deliveryAttempt: 2}}}
  - receive: {from: invoices, expect: [a], fields: {a: {deliveryAttempt: 3}}, within: 30s}
