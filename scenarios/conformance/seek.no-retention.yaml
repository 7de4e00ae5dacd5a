name: seek.no-retention
description: If acked messages are not retained, seeking to an earlier time does not redeliver them.
level: should
source: SeekRequest.time, Subscription.retain_acked_messages
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], reply: ack}
  - wait: 3s
  - call: {method: Seek, request: {subscription: $invoices, time: $a.publish_time - 1m}}
  - quiet: {from: invoices, for: 5s}
