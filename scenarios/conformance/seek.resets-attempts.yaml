name: seek.resets-attempts
description: A seek resets the delivery attempt, so that the next delivery is attempt 1.
level: should
source: cloud.google.com/pubsub/docs/replay-overview
subscriptions:
  invoices:
    topic: orders
    delivery: pull
    ack_deadline: 2m
    dead_letter: {max_attempts: 10}
    api: {retainAckedMessages: true}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a, a], reply: nack}
  - call: {method: Seek, request: {subscription: $invoices, time: $a.publish_time - 1m}}
  - wait: 2s
  - receive: {from: invoices, expect: [a], fields: {a: {deliveryAttempt: 1}}}
