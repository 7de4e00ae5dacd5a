name: ack.nack-after-ack
description: Nacking a message that was already acked does not redeliver it.
level: should
source: Acknowledge
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], reply: ack}
  - wait: 2s
  - nack: {from: invoices, messages: [a]}
  - quiet: {from: invoices, for: 5s}
