name: stream.filter
description: A filter applies to the messages on a stream.
level: must
source: Subscription.filter
subscriptions:
  invoices: {topic: orders, delivery: streaming-pull, filter: 'attributes:color'}
steps:
  - publish: {topic: orders, messages: [plain, {name: red, attributes: {color: red}}]}
  - receive: {from: invoices, expect: [red], reply: ack, linger: 2s}
