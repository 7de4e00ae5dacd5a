name: stream.flow-bytes
description: >-
  A stream stops delivering once max_outstanding_bytes is reached or exceeded, and resumes below it.
level: must
source: StreamingPullRequest.max_outstanding_bytes
subscriptions:
  invoices: {topic: orders, ack_deadline: 10m}
steps:
  - open: {stream: limited, from: invoices, request: {maxOutstandingBytes: 1000}}
  - publish: {topic: orders, messages: [{name: large, size: 2KB}]}
  - receive: {from: limited, expect: [large]}
  - publish: {topic: orders, messages: [next]}
  - quiet: {from: limited, for: 4s, allow: [large]}
  - ack: {from: limited, messages: [large]}
  - receive: {from: limited, expect: [next]}
