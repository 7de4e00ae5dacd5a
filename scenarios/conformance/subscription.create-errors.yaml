name: subscription.create-errors
description: >-
  CreateSubscription returns ALREADY_EXISTS if the name is in use, and NOT_FOUND if the topic does
  not exist.
level: must
source: CreateSubscription
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: CreateSubscription
      request: {name: $invoices, topic: $orders, ackDeadlineSeconds: 60}
      status: ALREADY_EXISTS
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/stray, topic: $topics/missing, ackDeadlineSeconds: 60}
      status: NOT_FOUND
