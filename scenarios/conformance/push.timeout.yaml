name: push.timeout
description: A push that has no response by the ack deadline is redelivered.
level: must
source: Subscription.ack_deadline_seconds
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: hook, expect: [a]}
  # One early duplicate is permitted; more indicate a shorter timeout.
  - quiet: {from: hook, for: 7s, allow: [a], at_most: 1}
  - receive: {from: hook, expect: [a], reply: ack, within: 20s}
