name: dead-letter.attributes
description: >-
  A dead letter keeps its data and attributes, and gains four attributes that identify its source.
level: must
source: cloud.google.com/pubsub/docs/handling-failures
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, dead_letter: {max_attempts: 5}}
steps:
  - publish: {topic: orders, messages: [{name: a, attributes: {colour: red}}]}
  - receive:
      from: invoices.dead_letters
      expect: [a]
      meanwhile: {from: invoices, reply: nack}
      within: 30s
      fields:
        a:
          attributes:
            colour: red
            CloudPubSubDeadLetterSourceDeliveryCount: {$between: [1, 100]}
            CloudPubSubDeadLetterSourceSubscription: {$contains: $invoices.id}
            CloudPubSubDeadLetterSourceSubscriptionProject: $present
            CloudPubSubDeadLetterSourceTopicPublishTime: $present
