name: subscription.label-rules
description: A subscription's labels follow the same rules as a topic's.
level: must
source: cloud.google.com/pubsub/docs/labels
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/valid, topic: $orders, labels: {$fill(63): $fill(63)}}
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/invalid, topic: $orders, labels: {Not Valid: v}}
      status: preferably INVALID_ARGUMENT
