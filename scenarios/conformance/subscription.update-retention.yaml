name: subscription.update-retention
description: >-
  One update can change several fields, such as the retention and the expiration policy, and returns
  the whole subscription.
level: must
source: UpdateSubscription, cloud.google.com/pubsub/docs/subscription-properties
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          messageRetentionDuration: 7200s
          expirationPolicy: {ttl: 172800s}
        updateMask: messageRetentionDuration,expirationPolicy
      response: &updated
        topic: $orders
        ackDeadlineSeconds: 120
        messageRetentionDuration: 7200s
        expirationPolicy: {ttl: 172800s}
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: *updated}
