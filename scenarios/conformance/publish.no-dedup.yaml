name: publish.no-dedup
description: Publishing the same content twice creates two messages with different ids.
level: must
source: cloud.google.com/pubsub/docs/pull-troubleshooting
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [{name: first, data: same}]}
  - publish: {topic: orders, messages: [{name: second, data: same}]}
  - receive: {from: invoices, expect: [first, second], reply: ack}
