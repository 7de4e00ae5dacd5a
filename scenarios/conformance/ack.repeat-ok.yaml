name: ack.repeat-ok
description: Acking a message twice returns OK.
level: must
source: Acknowledge
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - ack: {from: invoices, messages: [a]}
  - ack: {from: invoices, messages: [a]}
