name: ordering.stream-affinity
description: While a stream has leased messages of a key, no other stream receives that key.
level: should
source: cloud.google.com/pubsub/docs/ordering
subscriptions:
  invoices: {topic: orders, ack_deadline: 10m, ordering: true}
steps:
  - open: {stream: holder, from: invoices}
  - publish: {topic: orders, messages: [{name: a, key: k}]}
  - receive: {from: holder, expect: [a]}
  - open: {stream: other, from: invoices}
  - quiet: {from: other, for: 1s}
  - publish: {topic: orders, messages: [{name: b, key: k}]}
  - quiet: {from: other, for: 1s}
  - publish: {topic: orders, messages: [{name: c, key: k}]}
  - quiet: {from: other, for: 1s}
  - publish: {topic: orders, messages: [{name: d, key: k}]}
  - quiet: {from: other, for: 3s}
  - close: {stream: other}
  - ack: {from: holder, messages: [a]}
  - receive: {from: holder, expect: [b, c, d], reply: ack}
