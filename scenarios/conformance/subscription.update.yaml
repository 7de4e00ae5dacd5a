name: subscription.update
description: An update changes only the fields in its mask, and an empty mask is rejected.
level: must
source: UpdateSubscriptionRequest.update_mask
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          topic: $orders
          ackDeadlineSeconds: 10
          retainAckedMessages: true
          labels: {team: sales}
        updateMask: ackDeadlineSeconds
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {ackDeadlineSeconds: 10, retainAckedMessages: false, labels: $absent}
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          topic: $orders
          ackDeadlineSeconds: 600
          retainAckedMessages: true
        updateMask: retainAckedMessages
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {ackDeadlineSeconds: 10, retainAckedMessages: true}
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - receive: {from: invoices, expect: [a], within: 30s}
  - call:
      method: UpdateSubscription
      request: {subscription: {name: $invoices, topic: $orders, ackDeadlineSeconds: 30}}
      status: preferably INVALID_ARGUMENT
