name: seek.filter
description: A seek replays only the messages that match the subscription's filter.
level: must
source: Subscription.filter, cloud.google.com/pubsub/docs/replay-overview
topics:
  orders: {api: {messageRetentionDuration: 3600s}}
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m, filter: 'attributes:color'}
steps:
  - publish: {topic: orders, messages: [plain, {name: red, attributes: {color: red}}]}
  - receive: {from: invoices, expect: [red], reply: ack}
  - wait: 1s
  - call: {method: Seek, request: {subscription: $invoices, time: $red.publish_time - 1m}}
  - receive: {from: invoices, expect: [red], reply: ack, within: 30s, linger: 2s}
