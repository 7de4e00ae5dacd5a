name: publish.time-precision
description: >-
  A publish time includes fractions of a second, so messages published 100 ms apart have different
  times.
level: should
source: cloud.google.com/pubsub/docs/push, reported behavior of Google Cloud Pub/Sub
subscriptions:
  witness: {topic: orders, delivery: pull, ack_deadline: 2m}
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  # At least two consecutive messages are published within the same second.
  - publish: {topic: orders, messages: [a]}
  - wait: 100ms
  - publish: {topic: orders, messages: [b]}
  - wait: 100ms
  - publish: {topic: orders, messages: [c]}
  - wait: 100ms
  - publish: {topic: orders, messages: [d]}
  - receive: {from: witness, expect: [a, b, c, d]}
  - receive:
      from: invoices
      expect: [a, b, c, d]
      fields:
        b: {publishTime: {$not: $a.publish_time}}
        c: {publishTime: {$not: $b.publish_time}}
        d: {publishTime: {$not: $c.publish_time}}
