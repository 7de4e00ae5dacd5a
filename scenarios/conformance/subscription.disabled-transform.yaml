name: subscription.disabled-transform
description: >-
  A subscription's disabled message transform is returned and not applied, and an update can remove
  it.
level: must
source: Subscription.message_transforms, MessageTransform.disabled
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/invoices
        topic: $orders
        messageTransforms: &transforms
          - disabled: true
            javascriptUdf:
              functionName: drop
              code: function drop(message, metadata) { return null; }
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/invoices}
      response: {messageTransforms: *transforms}
  - publish: {topic: orders, messages: [a]}
  - receive: {from: $subscriptions/invoices, expect: [a], reply: ack}
  - call:
      method: UpdateSubscription
      request: {subscription: {name: $subscriptions/invoices}, updateMask: messageTransforms}
      response: {messageTransforms: $absent}
