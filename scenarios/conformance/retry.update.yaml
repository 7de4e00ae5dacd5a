name: retry.update
description: An update can add and remove a retry policy.
level: must
source: Subscription.retry_policy, cloud.google.com/pubsub/docs/subscription-retry-policy
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription: &added
          name: $invoices
          retryPolicy: {minimumBackoff: 20s, maximumBackoff: 40s}
        updateMask: retryPolicy
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: *added}
  - call:
      method: UpdateSubscription
      request: {subscription: {name: $invoices}, updateMask: retryPolicy}
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {retryPolicy: $absent}
