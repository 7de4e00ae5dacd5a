name: ack.stops-redelivery
description: A message that is acked before its deadline is not redelivered.
level: should
source: Acknowledge, cloud.google.com/pubsub/docs/subscription-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], reply: ack}
  - quiet: {from: invoices, for: 20s}
