name: subscription.starts-empty
description: A new subscription receives only messages published after its creation.
level: must
source: cloud.google.com/pubsub/docs/subscription-overview
# Another subscription keeps the early message on the target.
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [early]}
  - wait: 1s
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/newer, topic: $orders, ackDeadlineSeconds: 60}
  - publish: {topic: orders, messages: [late]}
  - receive: {from: $subscriptions/newer, expect: [late], linger: 2s}
