name: stream.publish-time
description: A message has the same publish time on a stream as by Pull.
level: should
source: PubsubMessage.publish_time
subscriptions:
  pulled: {topic: orders, delivery: pull, ack_deadline: 2m}
  streamed: {topic: orders, delivery: streaming-pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: pulled, expect: [a], save: {published: publishTime}}
  - wait: 2s
  - receive: {from: streamed, expect: [a], fields: {a: {publishTime: $published}}}
