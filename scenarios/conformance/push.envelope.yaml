name: push.envelope
description: >-
  A push is a JSON POST that contains the subscription name and the message, with the message id and
  publish time in both camel case and snake case.
level: must
source: cloud.google.com/pubsub/docs/push
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [{name: a, hex: fb ff fe, attributes: {colour: red}}]}
  - receive:
      from: hook
      expect: [a]
      reply: ack
      fields:
        a:
          method: POST
          headers: {content-type: {$contains: application/json}}
          body:
            subscription: $hook
            message:
              data: +//+ # the standard base64 alphabet, not the one for URLs
              attributes: {colour: red}
              messageId: $a.id
              message_id: $a.id
              publishTime: {$between: [$now - 10m, $now + 10m]}
              publish_time: {$between: [$now - 10m, $now + 10m]}
