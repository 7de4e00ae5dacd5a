name: stream.deliver-ack
description: A stream delivers the backlog and new messages, and acks sent on it take effect.
level: must
source: StreamingPull
subscriptions:
  invoices: {topic: orders, delivery: streaming-pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [backlog]}
  - receive: {from: invoices, expect: [backlog]}
  - send: {stream: invoices, request: {ackIds: [$backlog.ack_id]}}
  - publish: {topic: orders, messages: [new]}
  - receive: {from: invoices, expect: [new]}
  - send: {stream: invoices, request: {ackIds: [$new.ack_id]}}
  # One duplicate is permitted. An ignored ack causes a redelivery after every deadline.
  - quiet: {from: invoices, for: 32s, allow: [backlog, new], at_most: 1}
