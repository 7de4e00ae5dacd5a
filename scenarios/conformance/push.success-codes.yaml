name: push.success-codes
description: A push response with status 200, 201, 202 or 204 acks the message.
level: must
source: cloud.google.com/pubsub/docs/push
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a, b, c, d]}
  - receive: {from: hook, expect: [a, b, c, d], reply: {a: 200, b: 201, c: 202, d: 204}}
  # One duplicate is permitted. It gets the same status, so a status that does not ack causes more.
  - quiet: {from: hook, for: 25s, allow: [a, b, c, d], at_most: 1}
