name: subscription.update-bounds
description: An update has the same limits on the ack deadline and the retention as a creation.
level: must
source: Subscription.ack_deadline_seconds, Subscription.message_retention_duration
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  # Control: an update within the limits must be accepted.
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, ackDeadlineSeconds: 600}
        updateMask: ackDeadlineSeconds
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, ackDeadlineSeconds: 601}
        updateMask: ackDeadlineSeconds
      status: preferably INVALID_ARGUMENT
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, messageRetentionDuration: 599s}
        updateMask: messageRetentionDuration
      status: preferably INVALID_ARGUMENT
