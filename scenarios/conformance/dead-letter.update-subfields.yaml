name: dead-letter.update-subfields
description: >-
  A mask can name one subfield of a dead-letter policy, and a mask of both with no policy removes
  it.
level: should
source: the Java client's samples, reported behavior of Google Cloud Pub/Sub
subscriptions:
  invoices: {topic: orders, delivery: pull, dead_letter: {max_attempts: 5}}
steps:
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      save: {dead: deadLetterPolicy.deadLetterTopic}
  - call:
      method: UpdateSubscription
      request:
        subscription: &changed
          name: $invoices
          deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 20}
        updateMask: deadLetterPolicy.maxDeliveryAttempts
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: *changed}
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices}
        updateMask: deadLetterPolicy.deadLetterTopic,deadLetterPolicy.maxDeliveryAttempts
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {deadLetterPolicy: $absent}
