name: push.deleted-subscription
description: After a push subscription is deleted, its unacked messages are no longer pushed.
level: should
source: DeleteSubscription
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: hook, expect: [a]}
  - call: {method: DeleteSubscription, request: {subscription: $hook}}
  - nack: {from: hook, messages: [a]}
  - quiet: {from: hook, for: 15s, starts_within: 20s}
