name: seek.topic-retention
description: >-
  If the topic retains messages, a subscription can seek to messages published before it was
  created.
level: must
source: Topic.message_retention_duration, cloud.google.com/pubsub/docs/publish-best-practices
topics:
  orders: {api: {messageRetentionDuration: 3600s}}
steps:
  - publish: {topic: orders, messages: [a]}
  - wait: 1s
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/newer, topic: $orders, ackDeadlineSeconds: 60}
  - call: {method: Seek, request: {subscription: $subscriptions/newer, time: $now - 30m}}
  - receive: {from: $subscriptions/newer, expect: [a], within: 30s}
