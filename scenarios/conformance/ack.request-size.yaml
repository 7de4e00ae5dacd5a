name: ack.request-size
description: An Acknowledge request larger than 512 KiB returns INVALID_ARGUMENT.
level: must
source: cloud.google.com/pubsub/quotas, Node.js client issue 1864
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a, b]}
  - receive: {from: invoices, expect: [a, b]}
  - ack: {from: invoices, messages: [a]}
  - ack: {from: invoices, messages: [b], pad_to: 600KiB, status: INVALID_ARGUMENT}
