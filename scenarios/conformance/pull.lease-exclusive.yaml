name: pull.lease-exclusive
description: A message is not redelivered while it is leased.
level: should
source: Subscription.ack_deadline_seconds
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - quiet: {from: invoices, for: 15s}
