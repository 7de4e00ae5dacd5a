name: retry.backoff-expiry
description: The retry backoff also applies after a lease expires.
level: should
source: cloud.google.com/pubsub/docs/subscription-retry-policy
subscriptions:
  invoices:
    topic: orders
    delivery: pull
    ack_deadline: 10s
    retry: {min_backoff: 15s, max_backoff: 15s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - receive: {from: invoices, expect: [a], not_before: 20s, within: 40s}
