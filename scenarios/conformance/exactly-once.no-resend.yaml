name: exactly-once.no-resend
description: A message is not redelivered while it is leased or after a successful ack.
level: must
source: Subscription.enable_exactly_once_delivery
subscriptions:
  leased: {topic: orders, delivery: pull, ack_deadline: 10m, exactly_once: true}
  acked: {topic: orders, delivery: pull, ack_deadline: 10s, exactly_once: true}
steps:
  - publish: {topic: orders, messages: [{name: m, count: 20}]}
  - receive: {from: leased, expect: [m], at_most: 1}
  - receive: {from: acked, expect: [m], at_most: 1, reply: ack}
  - quiet: {from: acked, for: 20s}
  - quiet: {from: leased, for: 3s}
