name: seek.time-purge
description: Seeking to a time acks all messages published before it, within a minute.
level: must
source: SeekRequest.time, cloud.google.com/pubsub/docs/replay-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
  witness: {topic: orders, delivery: pull}
steps:
  - publish: {topic: orders, messages: [before]}
  - receive: {from: witness, expect: [before], reply: ack}
  - wait: 3s
  - publish: {topic: orders, messages: [after]}
  # A time on the target's clock, with a margin from both publish times.
  - call: {method: Seek, request: {subscription: $invoices, time: $before.publish_time + 1.5s}}
  - receive: {from: invoices, expect: [after], allow: [before], reply: {after: ack, before: nack}}
  - quiet: {from: invoices, for: 15s, starts_within: 1m, allow: [after]}
