name: exactly-once.update
description: An update can enable exactly-once delivery.
level: should
source: UpdateSubscription, the gcloud command "pubsub subscriptions update"
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, enableExactlyOnceDelivery: true}
        updateMask: enableExactlyOnceDelivery
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {enableExactlyOnceDelivery: true}
