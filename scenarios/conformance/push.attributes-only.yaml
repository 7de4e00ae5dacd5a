name: push.attributes-only
description: A message that has attributes and no data is pushed.
level: must
source: PubsubMessage, cloud.google.com/pubsub/docs/push
subscriptions:
  hook: {topic: orders, delivery: push}
steps:
  - publish: {topic: orders, messages: [{name: a, data: "", attributes: {kind: ping}}]}
  - receive: {from: hook, expect: [a], reply: ack, fields: {a: {attributes: {kind: ping}}}}
