name: stream.ack-elsewhere
description: A message from one stream can be acked on another stream, or by Acknowledge.
level: must
source: StreamingPullRequest.ack_ids, cloud.google.com/pubsub/docs/pull
subscriptions:
  invoices: {topic: orders, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a, b]}
  - open: {stream: first, from: invoices}
  - receive: {from: first, expect: [a, b]}
  - open: {stream: second, from: invoices}
  - send: {stream: second, request: {ackIds: [$a.ack_id]}}
  - ack: {from: invoices, messages: [b]}
  - quiet: {from: first, for: 2s, allow: [a, b]}
  - close: {stream: first}
  # One duplicate is permitted. An ignored ack causes a redelivery after every deadline.
  - quiet: {from: second, for: 30s, allow: [a, b], at_most: 1}
