name: pull.at-least-once
description: A subscriber that keeps pulling receives every successfully published message.
level: must
source: cloud.google.com/pubsub/docs/subscription-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [{name: early, count: 300}]}
  - publish: {topic: orders, messages: [single]}
  - receive: {from: invoices, expect: [early, single], reply: ack, within: 25s}
  - publish: {topic: orders, messages: [{name: late, count: 300}]}
  - receive: {from: invoices, expect: [late], reply: ack, within: 25s}
