name: push.backoff
description: When pushes fail repeatedly, the target backs off for at least 100 ms between them.
level: should
source: cloud.google.com/pubsub/docs/push
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: hook, expect: [a, a], reply: 500, within: 20s}
  - receive: {from: hook, expect: [a]}
  - mark: failing
  - nack: {from: hook, messages: [a]}
  - receive: {from: hook, expect: [a, a, a], reply: 500, within: 35s}
  - receive: {from: hook, expect: [a], reply: ack, not_before: 350ms, since: failing, within: 20s}
