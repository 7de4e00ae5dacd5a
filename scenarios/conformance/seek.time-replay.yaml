name: seek.time-replay
description: >-
  If acked messages are retained, seeking to a time redelivers all messages published after it.
level: must
source: SeekRequest.time
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m, api: {retainAckedMessages: true}}
steps:
  - publish: {topic: orders, messages: [before]}
  - receive: {from: invoices, expect: [before], reply: ack}
  - wait: 3s
  - publish: {topic: orders, messages: [a, b]}
  - receive: {from: invoices, expect: [a, b], reply: ack}
  - wait: 1s
  # A time on the target's clock, with a margin from both publish times.
  - call: {method: Seek, request: {subscription: $invoices, time: $before.publish_time + 1.5s}}
  - receive: {from: invoices, expect: [a, b], within: 30s}
