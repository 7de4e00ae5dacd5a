name: filter.syntax-errors
description: A subscription whose filter has a syntax error is rejected.
level: must
source: cloud.google.com/pubsub/docs/subscription-message-filter
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/sound
        topic: $orders
        ackDeadlineSeconds: 60
        filter: 'attributes.colour = "red"'
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/unquoted
        topic: $orders
        ackDeadlineSeconds: 60
        filter: 'attributes.colour = red'
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/reversed
        topic: $orders
        ackDeadlineSeconds: 60
        filter: '"red" = attributes.colour'
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/mixed
        topic: $orders
        ackDeadlineSeconds: 60
        filter: 'attributes:a AND attributes:b OR attributes:c'
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/lower-case
        topic: $orders
        ackDeadlineSeconds: 60
        filter: 'attributes:a and attributes:b'
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/function
        topic: $orders
        ackDeadlineSeconds: 60
        filter: 'hasSuffix(attributes.colour, "d")'
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/data
        topic: $orders
        ackDeadlineSeconds: 60
        filter: 'data = "red"'
      status: preferably INVALID_ARGUMENT
