name: push.filter
description: A filter applies to pushed messages.
level: must
source: Subscription.filter
subscriptions:
  hook: {topic: orders, delivery: push, filter: 'attributes:color'}
steps:
  - publish: {topic: orders, messages: [plain, {name: red, attributes: {color: red}}]}
  - receive: {from: hook, expect: [red], reply: ack, linger: 2s}
