name: ack.deadline-redelivery
description: An unacked message is redelivered with the same message id.
level: must
source: Subscription.ack_deadline_seconds, cloud.google.com/pubsub/docs/pull-troubleshooting
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], save: {first: messageId}}
  - receive: {from: invoices, expect: [a], within: 30s, fields: {a: {messageId: $first}}}
