name: exactly-once.default-deadline
description: With exactly-once delivery, the ack deadline defaults to 60 seconds.
level: must
source: cloud.google.com/pubsub/docs/exactly-once-delivery
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/once, topic: $orders, enableExactlyOnceDelivery: true}
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/once}
      response: {ackDeadlineSeconds: 60}
  - publish: {topic: orders, messages: [a]}
  - receive: {from: $subscriptions/once, expect: [a]}
  # Longer than the 10 s default. With `at_most`, --stretch does not scale this duration.
  - quiet: {from: $subscriptions/once, for: 15s, allow: [a], at_most: 0}
