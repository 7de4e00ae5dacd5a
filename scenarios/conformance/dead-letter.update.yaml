name: dead-letter.update
description: An update can add, replace and remove a dead-letter policy.
level: must
source: DeadLetterPolicy, cloud.google.com/pubsub/docs/handling-failures
topics: {dead: {}, other: {}}
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription: &added
          name: $invoices
          deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 5}
        updateMask: deadLetterPolicy
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: *added}
  - call:
      method: UpdateSubscription
      request:
        subscription: &replaced
          name: $invoices
          deadLetterPolicy: {deadLetterTopic: $other, maxDeliveryAttempts: 20}
        updateMask: deadLetterPolicy
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: *replaced}
  - call:
      method: UpdateSubscription
      request: {subscription: {name: $invoices}, updateMask: deadLetterPolicy}
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {deadLetterPolicy: $absent}
