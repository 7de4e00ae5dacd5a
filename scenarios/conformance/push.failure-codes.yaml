name: push.failure-codes
description: >-
  A push response with a status that is not a success code, including 203 and 206, nacks the
  message, which is redelivered.
level: must
source: cloud.google.com/pubsub/docs/push
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a, b, c, d, e, f]}
  - receive:
      from: hook
      expect: [a, a, b, b, c, c, d, d, e, e, f, f]
      reply:
        a: [203, ack]
        b: [206, ack]
        c: [400, ack]
        d: [404, ack]
        e: [429, ack]
        f: [500, ack]
      within: 45s
