name: dead-letter.forward-on-expiry
description: Lease expiries count as delivery attempts for dead-lettering, as nacks do.
level: should
source: DeadLetterPolicy.max_delivery_attempts
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s, dead_letter: {max_attempts: 5}}
steps:
  - publish: {topic: orders, messages: [a]}
  # Nacks consume the first attempts, which avoids waiting for five ack deadlines.
  - receive: {from: invoices, expect: [a, a, a], reply: nack}
  - receive:
      from: invoices.dead_letters
      expect: [a]
      meanwhile: {from: invoices, reply: hold}
      within: 45s
