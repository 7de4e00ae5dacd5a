name: dead-letter.update-invalid
description: An update to an invalid dead-letter policy is rejected.
level: must
source: DeadLetterPolicy
topics: {dead: {}}
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  # Control: a valid policy must be accepted.
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 5}
        updateMask: deadLetterPolicy
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 101}
        updateMask: deadLetterPolicy
      status: refused
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          deadLetterPolicy: {deadLetterTopic: $topics/missing, maxDeliveryAttempts: 5}
        updateMask: deadLetterPolicy
      status: refused
