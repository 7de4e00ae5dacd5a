name: subscription.immutable-fields
description: A subscription's topic, filter and ordering cannot be changed.
level: must
source: >-
  UpdateSubscription, cloud.google.com/pubsub/docs/subscription-message-filter,
  cloud.google.com/pubsub/docs/ordering
topics: {returns: {}}
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  # Control: an update of a mutable field must be accepted.
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, topic: $orders, ackDeadlineSeconds: 60}
        updateMask: ackDeadlineSeconds
  - call:
      method: UpdateSubscription
      request: {subscription: {name: $invoices, topic: $returns}, updateMask: topic}
      status: preferably INVALID_ARGUMENT
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, topic: $orders, filter: "attributes:colour"}
        updateMask: filter
      status: preferably INVALID_ARGUMENT
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, topic: $orders, enableMessageOrdering: true}
        updateMask: enableMessageOrdering
      status: preferably INVALID_ARGUMENT
