name: exactly-once.repeat-ack
description: Repeating a successful ack returns OK.
level: should
source: Acknowledge, reported behavior of Google Cloud Pub/Sub
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 20s, exactly_once: true}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - ack: {from: invoices, messages: [a]}
  - ack: {from: invoices, messages: [a]}
