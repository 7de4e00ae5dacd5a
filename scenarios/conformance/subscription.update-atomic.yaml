name: subscription.update-atomic
description: An update that is rejected for one of its fields does not change the others.
level: should
source: UpdateSubscription
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, ackDeadlineSeconds: 30, messageRetentionDuration: 599s}
        updateMask: ackDeadlineSeconds,messageRetentionDuration
      status: refused
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {ackDeadlineSeconds: 120}
