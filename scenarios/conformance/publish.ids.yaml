name: publish.ids
description: >-
  Publish returns one message id for each message, in request order and unique in the topic, and
  each message is delivered with that id.
level: must
source: PublishResponse.message_ids
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  # The `publish` step fails on missing or duplicate message ids.
  - publish: {topic: orders, messages: [a, b, c]}
  - publish: {topic: orders, messages: [d]}
  - receive:
      from: invoices
      expect: [a, b, c, d]
      fields:
        a: {messageId: $a.id}
        b: {messageId: $b.id}
        c: {messageId: $c.id}
        d: {messageId: $d.id}
