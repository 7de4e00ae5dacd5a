name: subscription.topic-required
description: A subscription without a topic is rejected.
level: must
source: Subscription.topic
steps:
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/invoices, ackDeadlineSeconds: 60}
      status: refused
