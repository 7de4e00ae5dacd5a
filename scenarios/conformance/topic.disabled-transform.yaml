name: topic.disabled-transform
description: >-
  A topic's disabled message transform is returned and not applied, and an update can remove it.
level: must
source: Topic.message_transforms, MessageTransform.disabled
steps:
  - call:
      method: CreateTopic
      request:
        name: $topics/orders
        messageTransforms: &transforms
          - disabled: true
            javascriptUdf:
              functionName: drop
              code: function drop(message, metadata) { return null; }
  - call:
      method: GetTopic
      request: {topic: $topics/orders}
      response: {messageTransforms: *transforms}
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/invoices, topic: $topics/orders, ackDeadlineSeconds: 60}
  - publish: {topic: $topics/orders, messages: [a]}
  - receive: {from: $subscriptions/invoices, expect: [a], reply: ack}
  - call:
      method: UpdateTopic
      request: {topic: {name: $topics/orders}, updateMask: messageTransforms}
      response: {messageTransforms: $absent}
