name: topic.delete-orphans
description: >-
  A subscription remains after its topic is deleted, reports the topic as _deleted-topic_, and
  receives nothing from a new topic of the same name.
level: must
source: DeleteTopic
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call: {method: DeleteTopic, request: {topic: $orders}}
  - call: {method: GetTopic, request: {topic: $orders}, status: NOT_FOUND}
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {topic: _deleted-topic_}
  - call: {method: CreateTopic, request: {name: $orders}, repeat_for: 15s}
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/witness, topic: $orders, ackDeadlineSeconds: 60}
  # A deleted topic can accept messages until the deletion has propagated.
  - wait: 3s
  - publish: {topic: orders, messages: [a]}
  - receive: {from: $subscriptions/witness, expect: [a]}
  - quiet: {from: invoices, for: 3s}
