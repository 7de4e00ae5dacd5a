name: dead-letter.forward-on-nack
description: >-
  A message that is nacked approximately max_delivery_attempts times is forwarded to the dead-letter
  topic.
level: should
source: DeadLetterPolicy, cloud.google.com/pubsub/docs/handling-failures
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, dead_letter: {max_attempts: 5}}
steps:
  - publish: {topic: orders, messages: [a]}
  # The count is approximate, so 4 to 7 attempts are accepted.
  - receive: {from: invoices, expect: [a, a, a, a], reply: nack}
  - receive:
      from: invoices.dead_letters
      expect: [a]
      meanwhile: {from: invoices, reply: nack, at_most: 3}
  - quiet: {from: invoices, for: 12s, starts_within: 10s}
