name: ordering.dead-letter
description: After a message is dead-lettered, later messages of its key are delivered.
level: must
source: cloud.google.com/pubsub/docs/ordering, cloud.google.com/pubsub/docs/subscription-overview
subscriptions:
  invoices:
    topic: orders
    delivery: pull
    ack_deadline: 10s
    ordering: true
    dead_letter: {max_attempts: 5}
steps:
  - publish: {topic: orders, messages: [{name: poison, key: k}]}
  - receive:
      from: invoices.dead_letters
      expect: [poison]
      meanwhile: {from: invoices, reply: nack}
      within: 25s
  - publish: {topic: orders, messages: [{name: next, key: k}]}
  - receive: {from: invoices, expect: [next], reply: ack, within: 25s}
