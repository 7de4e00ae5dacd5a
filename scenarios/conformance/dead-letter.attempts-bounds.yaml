name: dead-letter.attempts-bounds
description: A dead-letter policy accepts 5 to 100 delivery attempts, and 0 defaults to 5.
level: must
source: DeadLetterPolicy
topics: {orders: {}, dead: {}}
steps:
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/least
        topic: $orders
        ackDeadlineSeconds: 60
        deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 5}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/most
        topic: $orders
        ackDeadlineSeconds: 60
        deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 100}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/unset
        topic: $orders
        ackDeadlineSeconds: 60
        deadLetterPolicy: {deadLetterTopic: $dead}
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/unset}
      response: {deadLetterPolicy: {maxDeliveryAttempts: 5}}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/under
        topic: $orders
        ackDeadlineSeconds: 60
        deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 4}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/over
        topic: $orders
        ackDeadlineSeconds: 60
        deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 101}
      status: preferably INVALID_ARGUMENT
