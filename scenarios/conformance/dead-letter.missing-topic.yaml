name: dead-letter.missing-topic
description: A dead-letter policy that names an unknown topic is rejected.
level: must
source: DeadLetterPolicy.dead_letter_topic
topics: {orders: {}, dead: {}}
steps:
  # Control: a valid policy must be accepted.
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/sound
        topic: $orders
        ackDeadlineSeconds: 60
        deadLetterPolicy: {deadLetterTopic: $dead, maxDeliveryAttempts: 5}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/stray
        topic: $orders
        ackDeadlineSeconds: 60
        deadLetterPolicy: {deadLetterTopic: $topics/missing, maxDeliveryAttempts: 5}
      status: refused
