name: exactly-once.ordered-acks
description: >-
  With ordering, an out-of-order ack fails with a transient error, and in-order acks succeed.
level: must
source: cloud.google.com/pubsub/docs/exactly-once-delivery
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m, exactly_once: true, ordering: true}
steps:
  - publish: {topic: orders, messages: [{name: a, key: k}, {name: b, key: k}]}
  # A target may lease one message of a key at a time, in which case no ack can be out of order.
  - receive: {from: invoices, expect: [a], allow: [b], linger: 1s}
  - ack: {from: invoices, messages: [b], if_received: true, status: temporary}
  - ack: {from: invoices, messages: [a]}
  - ack: {from: invoices, messages: [b], if_received: true}
  - publish: {topic: orders, messages: [{name: c, key: k}]}
  - receive: {from: invoices, expect: [c], allow: [b], reply: ack}
