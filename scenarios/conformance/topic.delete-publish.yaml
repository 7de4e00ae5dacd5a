name: topic.delete-publish
description: >-
  Publishing to a deleted topic returns NOT_FOUND, even if the topic still has subscriptions.
level: must
source: DeleteTopic, Publish
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - call: {method: DeleteTopic, request: {topic: $orders}}
  # A deleted topic can accept messages until the deletion has propagated.
  - call:
      method: Publish
      request: {topic: $orders, messages: [{data: Yg==}]}
      status: NOT_FOUND
      repeat_for: 30s
