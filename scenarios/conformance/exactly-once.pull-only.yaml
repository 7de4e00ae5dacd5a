name: exactly-once.pull-only
description: A push subscription with exactly-once delivery is rejected.
level: should
source: cloud.google.com/pubsub/docs/exactly-once-delivery
# Control: exactly-once delivery must be accepted for pull.
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 20s, exactly_once: true}
steps:
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/hook
        topic: $orders
        ackDeadlineSeconds: 60
        enableExactlyOnceDelivery: true
        pushConfig: {pushEndpoint: $subscriptions/hook.push_url}
      status: refused
