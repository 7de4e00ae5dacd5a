name: ack.individual
description: >-
  An ack applies to one message, so the unacked messages before and after it are redelivered.
level: must
source: Acknowledge, cloud.google.com/pubsub/docs/subscription-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a, b, c]}
  - receive: {from: invoices, expect: [a, b, c], reply: {b: ack}}
  - receive: {from: invoices, expect: [a, c], reply: ack, within: 30s}
