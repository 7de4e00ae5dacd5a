name: ack.extend-after-nack
description: Extending the deadline of an ack id that was nacked does not delay the redelivery.
level: should
source: the Go client's fake server, Google's emulator
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - nack: {from: invoices, messages: [a]}
  - extend: {from: invoices, messages: [a], to: 600s}
  - receive: {from: invoices, expect: [a]}
