name: stream.flow-release
description: >-
  A message that is nacked, or whose lease expires, no longer counts toward
  max_outstanding_messages.
level: should
source: StreamingPullRequest.max_outstanding_messages
subscriptions:
  nacked: {topic: orders, ack_deadline: 10m}
  expired: {topic: orders, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - open: {stream: first, from: nacked, request: {maxOutstandingMessages: 1}}
  - receive: {from: first, expect: [a, a], reply: [nack, ack]}
  - open: {stream: second, from: expired, request: {maxOutstandingMessages: 1}}
  - receive: {from: second, expect: [a, a], within: 30s}
