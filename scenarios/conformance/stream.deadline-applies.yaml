name: stream.deadline-applies
description: A lease on a stream lasts for the stream's ack deadline, not the subscription's.
level: should
source: StreamingPullRequest.stream_ack_deadline_seconds
subscriptions:
  long-deadline: {topic: orders, ack_deadline: 10m}
  short-deadline: {topic: orders, ack_deadline: 10s}
steps:
  - open: {stream: shorter, from: long-deadline, request: {streamAckDeadlineSeconds: 10}}
  - open: {stream: longer, from: short-deadline, request: {streamAckDeadlineSeconds: 25}}
  - mark: published
  - publish: {topic: orders, messages: [a]}
  # A target may hold a streamed message until its receipt modack, so an expiry that is earlier
  # than the subscription's deadline can be required only after that modack.
  - receive: {from: shorter, expect: [a]}
  - receive: {from: shorter, expect: [a], within: 20s}
  # `longer` is first read, and its receipt modack sent, after the subscription's 10 s have passed.
  # Until then only the stream's deadline prevents a redelivery.
  - wait: 5s
  - receive: {from: longer, expect: [a]}
  - receive: {from: longer, expect: [a], not_before: 20s, since: published, within: 35s}
