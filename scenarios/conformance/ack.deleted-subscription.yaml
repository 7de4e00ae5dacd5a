name: ack.deleted-subscription
description: Acking or extending a message of a deleted subscription returns NOT_FOUND.
level: should
source: cloud.google.com/pubsub/docs/error-codes
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - call: {method: DeleteSubscription, request: {subscription: $invoices}}
  - call:
      method: Acknowledge
      request: {subscription: $invoices, ackIds: [$a.ack_id]}
      status: NOT_FOUND
      repeat_for: 20s
  - extend: {from: invoices, messages: [a], to: 30s, status: NOT_FOUND}
