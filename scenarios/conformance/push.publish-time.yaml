name: push.publish-time
description: A message has the same publish time by Pull and in a push.
level: should
source: PubsubMessage.publish_time
subscriptions:
  pulled: {topic: orders, delivery: pull, ack_deadline: 2m}
  hook: {topic: orders, delivery: push}
steps:
  - publish: {topic: orders, messages: [a]}
  - wait: 2s
  - receive: {from: pulled, expect: [a], save: {published: publishTime}}
  # A push may have the time in milliseconds only.
  - receive:
      from: hook
      expect: [a]
      reply: ack
      fields: {a: {publishTime: {$between: [$published - 1ms, $published + 1ms]}}}
