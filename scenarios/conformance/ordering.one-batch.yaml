name: ordering.one-batch
description: >-
  While messages of a key are leased by Pull, later messages of that key are not delivered.
level: must
source: cloud.google.com/pubsub/docs/ordering
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10m, ordering: true}
steps:
  - publish: {topic: orders, messages: [{name: a, key: k}]}
  - receive: {from: invoices, expect: [a]}
  - publish: {topic: orders, messages: [{name: b, key: k}]}
  - quiet: {from: invoices, for: 4s, allow: [a]}
  - ack: {from: invoices, messages: [a]}
  - receive: {from: invoices, expect: [b], reply: ack}
