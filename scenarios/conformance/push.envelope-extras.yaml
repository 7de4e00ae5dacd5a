name: push.envelope-extras
description: >-
  A push envelope includes the message's ordering key and, with a dead-letter policy, its delivery
  attempt.
level: should
source: cloud.google.com/pubsub/docs/push
subscriptions:
  ordered: {topic: orders, delivery: push, ordering: true}
  counted: {topic: returns, delivery: push, dead_letter: {max_attempts: 5}}
steps:
  - publish: {topic: orders, messages: [{name: a, key: k}]}
  - receive:
      from: ordered
      expect: [a]
      reply: ack
      fields: {a: {body: {message: {orderingKey: k}}}}
  - publish: {topic: returns, messages: [b]}
  - receive: {from: counted, expect: [b], reply: ack, fields: {b: {body: {deliveryAttempt: 1}}}}
