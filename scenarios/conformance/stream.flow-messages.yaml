name: stream.flow-messages
description: >-
  A stream stops delivering at max_outstanding_messages and resumes below it; a value of 0 or less
  means no limit.
level: must
source: StreamingPullRequest.max_outstanding_messages
subscriptions:
  invoices: {topic: orders, ack_deadline: 10m}
  refunds: {topic: returns, ack_deadline: 10m}
steps:
  - open: {stream: limited, from: invoices, request: {maxOutstandingMessages: 2}}
  - publish: {topic: orders, messages: [a, b]}
  - receive: {from: limited, expect: [a, b]}
  - publish: {topic: orders, messages: [c]}
  - quiet: {from: limited, for: 4s, allow: [a, b]}
  - ack: {from: limited, messages: [a]}
  - receive: {from: limited, expect: [c]}
  - open: {stream: unlimited, from: refunds, request: {maxOutstandingMessages: -1}}
  - publish: {topic: returns, messages: [{name: m, count: 20}]}
  - receive: {from: unlimited, expect: [m]}
