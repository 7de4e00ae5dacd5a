name: stream.modack-invalid
description: >-
  Modack lists of unequal length, or a negative deadline, end a stream with INVALID_ARGUMENT.
level: must
source: StreamingPullRequest.modify_deadline_seconds
subscriptions:
  unequal: {topic: orders, delivery: streaming-pull, ack_deadline: 2m}
  negative: {topic: orders, delivery: streaming-pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: unequal, expect: [a]}
  - send:
      stream: unequal
      request: {modifyDeadlineAckIds: [$a.ack_id], modifyDeadlineSeconds: [30, 30]}
  - receive: {from: unequal, status: INVALID_ARGUMENT}
  - receive: {from: negative, expect: [a]}
  - send:
      stream: negative
      request: {modifyDeadlineAckIds: [$a.ack_id], modifyDeadlineSeconds: [-1]}
  - receive: {from: negative, status: INVALID_ARGUMENT}
