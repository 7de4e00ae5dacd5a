name: subscription.create-get
description: >-
  CreateSubscription and GetSubscription return the settings with which the subscription was
  created.
level: must
source: CreateSubscription, GetSubscription
topics: {orders: {}, dead: {}}
steps:
  - call:
      method: CreateSubscription
      request: &settings
        name: $subscriptions/invoices
        topic: $orders
        ackDeadlineSeconds: 45
        retainAckedMessages: true
        messageRetentionDuration: 7200s
        labels: {team: sales}
        enableMessageOrdering: true
        enableExactlyOnceDelivery: true
        expirationPolicy: {ttl: 172800s}
        filter: attributes:color
        deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 7}
        retryPolicy: {minimumBackoff: 1.500s, maximumBackoff: 30s}
      response: *settings
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/invoices}
      response: *settings
