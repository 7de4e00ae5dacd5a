name: subscription.fan-out
description: >-
  Every subscription of a topic receives every message, regardless of acks on other subscriptions.
level: must
source: cloud.google.com/pubsub/docs/subscription-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
  shipping: {topic: orders, delivery: pull, ack_deadline: 2m}
  audit: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a, b, c]}
  - receive: {from: invoices, expect: [a, b, c], reply: ack}
  - receive: {from: shipping, expect: [a, b, c], reply: ack}
  - receive: {from: audit, expect: [a, b, c], reply: ack}
