name: subscription.topic-retention
description: A subscription reports its topic's retention, and ignores a value for it in a request.
level: must
source: Subscription.topic_message_retention_duration
topics:
  orders: {api: {messageRetentionDuration: 3600s}}
steps:
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/invoices
        topic: $orders
        ackDeadlineSeconds: 60
        topicMessageRetentionDuration: 7200s
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/invoices}
      response: {topicMessageRetentionDuration: 3600s}
