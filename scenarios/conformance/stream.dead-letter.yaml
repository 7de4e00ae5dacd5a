name: stream.dead-letter
description: >-
  On a stream, deliveries are counted and a message that is nacked repeatedly is dead-lettered.
level: should
source: ReceivedMessage.delivery_attempt, DeadLetterPolicy
subscriptions:
  invoices: {topic: orders, delivery: streaming-pull, dead_letter: {max_attempts: 5}}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], fields: {a: {deliveryAttempt: 1}}, reply: nack}
  - receive:
      from: invoices.dead_letters
      expect: [a]
      meanwhile: {from: invoices, reply: nack}
      within: 30s
