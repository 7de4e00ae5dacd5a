name: ordering.per-key
description: With ordering enabled, the first deliveries of a key's messages are in publish order.
level: must
source: PubsubMessage.ordering_key, cloud.google.com/pubsub/docs/ordering
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m, ordering: true}
steps:
  - publish: {topic: orders, messages: [{name: a, count: 12, key: left}]}
  - publish: {topic: orders, messages: [{name: b, count: 12, key: right}]}
  - publish: {topic: orders, messages: [{name: c, key: left}]}
  - publish: {topic: orders, messages: [{name: d, count: 12, key: left}]}
  - publish: {topic: orders, messages: [{name: e, count: 12, key: right}]}
  # Small responses also test the order across responses.
  - receive:
      from: invoices
      expect: [a, b, c, d, e]
      ordered: true
      reply: ack
      request: {maxMessages: 7}
      within: 30s
