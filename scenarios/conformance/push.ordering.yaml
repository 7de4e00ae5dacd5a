name: push.ordering
description: >-
  With ordering enabled, a key has one push in flight, and a nacked message is redelivered before
  its successors.
level: must
source: cloud.google.com/pubsub/docs/ordering
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s, ordering: true}
steps:
  - publish: {topic: orders, messages: [{name: m, count: 3, key: k}]}
  - receive: {from: hook, expect: [m1], linger: 3s}
  - nack: {from: hook, messages: [m1]}
  - receive: {from: hook, expect: [m1, m2, m3], ordered: true, reply: ack, within: 30s}
