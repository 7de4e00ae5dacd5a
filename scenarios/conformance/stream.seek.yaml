name: stream.seek
description: A stream that is open during a seek receives the replayed messages.
level: must
source: SeekRequest.time
subscriptions:
  invoices:
    topic: orders
    delivery: streaming-pull
    ack_deadline: 2m
    api: {retainAckedMessages: true}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], reply: ack}
  - wait: 1s
  - call: {method: Seek, request: {subscription: $invoices, time: $a.publish_time - 1m}}
  - receive: {from: invoices, expect: [a], within: 30s}
