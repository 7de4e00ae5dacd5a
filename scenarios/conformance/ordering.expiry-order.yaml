name: ordering.expiry-order
description: After its leases expire, a key is redelivered in order from its first unacked message.
level: must
source: cloud.google.com/pubsub/docs/ordering
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, ordering: true}
steps:
  - publish: {topic: orders, messages: [{name: m, count: 4, key: k}]}
  # Passes for m1 m2 m3 m4 m2 m3 m4, and for a target that leases one message at a time.
  - receive:
      from: invoices
      expect: [m1, m2, m2, m3, m4]
      ordered: true
      reply: {m1: ack, m2: [hold, ack], m3: [hold, ack], m4: [hold, ack]}
      within: 40s
