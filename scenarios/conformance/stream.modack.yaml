name: stream.modack
description: >-
  In a modack on a stream, each ack id gets the deadline at the same index; 0 nacks, and a positive
  value extends the lease.
level: should
source: StreamingPullRequest.modify_deadline_seconds
subscriptions:
  invoices: {topic: orders, delivery: streaming-pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [extended, nacked]}
  - receive: {from: invoices, expect: [extended, nacked]}
  - send:
      stream: invoices
      request:
        modifyDeadlineAckIds: [$extended.ack_id, $nacked.ack_id]
        modifyDeadlineSeconds: [600, 0]
  - receive: {from: invoices, expect: [nacked], within: 7s, reply: {nacked: ack}}
  - quiet: {from: invoices, for: 18s, allow: [nacked]}
