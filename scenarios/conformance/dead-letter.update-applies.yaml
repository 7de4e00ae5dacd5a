name: dead-letter.update-applies
description: After an update changes the dead-letter topic, messages are forwarded to the new topic.
level: should
source: DeadLetterPolicy, cloud.google.com/pubsub/docs/handling-failures
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, dead_letter: {max_attempts: 100}}
  failures: {topic: dead, delivery: pull}
steps:
  # Google Cloud Pub/Sub would need a grant on the new topic.
  - skip_on: gcp
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 5}
        updateMask: deadLetterPolicy
  - publish: {topic: orders, messages: [a]}
  - receive:
      from: failures
      expect: [a]
      meanwhile: {from: invoices, reply: nack, at_most: 20}
      within: 30s
