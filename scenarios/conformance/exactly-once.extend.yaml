name: exactly-once.extend
description: >-
  An extended lease is not redelivered at its original deadline, and its ack id stays valid.
level: must
source: >-
  Subscription.enable_exactly_once_delivery, cloud.google.com/pubsub/docs/exactly-once-delivery
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 15s, exactly_once: true}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - extend: {from: invoices, messages: [a], to: 600s}
  - quiet: {from: invoices, for: 22s, allow: [a], at_most: 0}
  - ack: {from: invoices, messages: [a]}
