name: subscription.update-keeps-backlog
description: A subscription's backlog is still delivered after an update.
level: must
source: UpdateSubscription, cloud.google.com/pubsub/docs/subscription-overview
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [before]}
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $invoices, ackDeadlineSeconds: 60}
        updateMask: ackDeadlineSeconds
  - publish: {topic: orders, messages: [after]}
  - receive: {from: invoices, expect: [before, after], reply: ack}
