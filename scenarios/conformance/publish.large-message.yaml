name: publish.large-message
description: Over gRPC, a message of 9.9 MB is accepted and delivered intact.
level: must
source: cloud.google.com/pubsub/quotas
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  # In base64 it would be over the limit of a REST request.
  - skip_on: rest
  - publish: {topic: orders, messages: [{name: large, size: 9.9MB}]}
  - receive: {from: invoices, expect: [large], reply: ack, within: 30s}
