name: ordering.empty-key
description: >-
  With ordering enabled, a leased message without a key does not block other messages without a key.
level: should
source: PubsubMessage.ordering_key, cloud.google.com/pubsub/docs/ordering
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10m, ordering: true}
steps:
  - publish: {topic: orders, messages: [leased]}
  - receive: {from: invoices, expect: [leased]}
  - publish: {topic: orders, messages: [next]}
  - receive: {from: invoices, expect: [next]}
