name: subscription.delete
description: >-
  A deleted subscription returns NOT_FOUND, and a new one of the same name starts without its
  backlog.
level: must
source: DeleteSubscription
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [old]}
  - call: {method: DeleteSubscription, request: {subscription: $invoices}}
  - call: {method: GetSubscription, request: {subscription: $invoices}, status: NOT_FOUND}
  - receive: {from: invoices, status: NOT_FOUND}
  - call:
      method: CreateSubscription
      request: {name: $invoices, topic: $orders, ackDeadlineSeconds: 60}
      repeat_for: 15s
  - publish: {topic: orders, messages: [new]}
  - receive: {from: invoices, expect: [new], linger: 2s}
