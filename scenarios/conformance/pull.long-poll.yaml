name: pull.long-poll
description: >-
  A Pull on an empty subscription blocks, and returns a message that is published during the call.
level: should
source: PullRequest.return_immediately
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call: {method: GetSubscription, request: {subscription: $invoices}}
  - open: {pull: waiting, from: invoices}
  - wait: 700ms
  - publish: {topic: orders, messages: [a]}
  - receive: {from: waiting, expect: [a]}
