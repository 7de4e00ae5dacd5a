name: retry.backoff-nack
description: >-
  With a retry policy, the redelivery of a nacked message is delayed by approximately the minimum
  backoff or longer, up to the maximum.
level: should
source: cloud.google.com/pubsub/docs/subscription-retry-policy
subscriptions:
  invoices:
    topic: orders
    delivery: pull
    ack_deadline: 2m
    retry: {min_backoff: 10s, max_backoff: 12s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - nack: {from: invoices, messages: [a]}
  - receive: {from: invoices, expect: [a], not_before: 7s, within: 20s}
  - nack: {from: invoices, messages: [a]}
  - receive: {from: invoices, expect: [a], not_before: 7s, within: 20s}
