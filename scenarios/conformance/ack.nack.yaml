name: ack.nack
description: >-
  Without a retry policy, a nacked message is redelivered well before its original ack deadline.
level: should
source: ModifyAckDeadlineRequest, Subscription.retry_policy
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - nack: {from: invoices, messages: [a]}
  - receive: {from: invoices, expect: [a], within: 8s}
