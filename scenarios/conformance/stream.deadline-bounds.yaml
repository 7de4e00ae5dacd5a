name: stream.deadline-bounds
description: A stream must open with an ack deadline of 10 to 600 seconds.
level: must
source: StreamingPullRequest.stream_ack_deadline_seconds
subscriptions:
  invoices: {topic: orders}
  shipping: {topic: orders}
steps:
  - publish: {topic: orders, messages: [a]}
  - open: {stream: minimum, from: invoices, request: {streamAckDeadlineSeconds: 10}}
  - receive: {from: minimum, expect: [a], reply: ack}
  - open: {stream: maximum, from: shipping, request: {streamAckDeadlineSeconds: 600}}
  - receive: {from: maximum, expect: [a], reply: ack}
  - open: {stream: unset, from: invoices, request: {streamAckDeadlineSeconds: 0}}
  - receive: {from: unset, status: preferably INVALID_ARGUMENT}
  - open: {stream: over, from: invoices, request: {streamAckDeadlineSeconds: 601}}
  - receive: {from: over, status: preferably INVALID_ARGUMENT}
  - open: {stream: under, from: invoices, request: {streamAckDeadlineSeconds: 9}}
  - receive: {from: under, status: preferably INVALID_ARGUMENT}
