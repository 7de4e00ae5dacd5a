name: stream.first-request
description: >-
  A stream whose first request has no subscription is rejected, and one with an unknown subscription
  returns NOT_FOUND.
level: must
source: StreamingPullRequest.subscription, cloud.google.com/pubsub/docs/pull-troubleshooting
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - open: {stream: unknown, from: $subscriptions/missing}
  - receive: {from: unknown, status: NOT_FOUND}
  - open: {stream: unnamed, from: invoices, request: {subscription: ""}}
  - receive: {from: unnamed, status: preferably INVALID_ARGUMENT}
