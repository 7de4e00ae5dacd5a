name: ordering.redelivery-cascade
description: >-
  When a message is redelivered, all later messages of its key are redelivered after it, even if
  they were acked.
level: must
source: cloud.google.com/pubsub/docs/ordering, cloud.google.com/pubsub/docs/pull-troubleshooting
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, ordering: true}
steps:
  - publish: {topic: orders, messages: [{name: m, count: 4, key: k}]}
  # Passes for m1 m2 m3 m4 m2 m3 m4, and for a target that leases one message at a time.
  - receive:
      from: invoices
      expect: [m1, m2, m2, m3, m4]
      ordered: true
      reply: {m1: ack, m2: [nack, ack], m3: ack, m4: ack}
      within: 25s
