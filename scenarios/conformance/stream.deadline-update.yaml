name: stream.deadline-update
description: A later request can change the ack deadline of a stream.
level: should
source: StreamingPullRequest.stream_ack_deadline_seconds
subscriptions:
  invoices: {topic: orders, delivery: streaming-pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [before]}
  - receive: {from: invoices, expect: [before], reply: ack}
  - send: {stream: invoices, request: {streamAckDeadlineSeconds: 600}}
  - wait: 2s
  - publish: {topic: orders, messages: [after]}
  # The stream is not read meanwhile, so no receipt modack replaces the deadline.
  - wait: 16s
  - receive: {from: invoices, expect: [after], reply: ack, at_most: 1, linger: 1s}
