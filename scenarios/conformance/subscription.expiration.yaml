name: subscription.expiration
description: >-
  An idle subscription expires after 31 days by default, or never under a policy without a ttl; a
  ttl under a day or under the retention is rejected.
level: must
source: Subscription.expiration_policy, cloud.google.com/pubsub/docs/subscription-properties
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/plain, topic: $orders, ackDeadlineSeconds: 60}
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/plain}
      response: {expirationPolicy: {ttl: 2678400s}}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/lasting
        topic: $orders
        ackDeadlineSeconds: 60
        expirationPolicy: {}
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/lasting}
      response: {expirationPolicy: {ttl: $absent}}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/least
        topic: $orders
        ackDeadlineSeconds: 60
        messageRetentionDuration: 600s
        expirationPolicy: {ttl: 86400s}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/under-a-day
        topic: $orders
        ackDeadlineSeconds: 60
        messageRetentionDuration: 600s
        expirationPolicy: {ttl: 86399s}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/under-retention
        topic: $orders
        ackDeadlineSeconds: 60
        messageRetentionDuration: 172800s
        expirationPolicy: {ttl: 86400s}
      status: preferably INVALID_ARGUMENT
