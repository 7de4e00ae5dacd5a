name: topic.delete-keeps-backlog
description: A subscription's backlog is still delivered after its topic is deleted.
level: must
source: DeleteTopic, Google's guide to deleting topics
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a, b]}
  - call: {method: DeleteTopic, request: {topic: $orders}}
  - call: {method: GetTopic, request: {topic: $orders}, status: NOT_FOUND}
  - receive: {from: invoices, expect: [a, b], reply: ack}
