name: ordering.keys-independent
description: A blocked ordering key does not block other keys or messages without a key.
level: should
source: cloud.google.com/pubsub/docs/ordering
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10m, ordering: true}
steps:
  - publish: {topic: orders, messages: [{name: held, key: left}]}
  - receive: {from: invoices, expect: [held]}
  - publish: {topic: orders, messages: [{name: blocked, key: left}]}
  - publish: {topic: orders, messages: [{name: other, key: right}]}
  - publish: {topic: orders, messages: [keyless]}
  - receive: {from: invoices, expect: [other, keyless], allow: [blocked]}
