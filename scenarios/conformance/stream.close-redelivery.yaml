name: stream.close-redelivery
description: >-
  After a stream is closed or cancelled, its unacked messages and all later messages are delivered
  to other subscribers.
level: must
source: cloud.google.com/pubsub/docs/subscription-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
  shipping: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [held]}
  - open: {stream: closed, from: invoices}
  - open: {stream: cancelled, from: shipping}
  - receive: {from: closed, expect: [held]}
  - receive: {from: cancelled, expect: [held]}
  - close: {stream: closed}
  - close: {stream: cancelled, cancel: true}
  - wait: 1s
  - publish: {topic: orders, messages: [later]}
  - receive: {from: invoices, expect: [held, later], reply: ack, within: 25s}
  - receive: {from: shipping, expect: [held, later], reply: ack, within: 25s}
