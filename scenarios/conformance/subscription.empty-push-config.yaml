name: subscription.empty-push-config
description: >-
  A pull subscription is returned with an empty push_config, which some clients read without
  checking that it is set.
level: should
source: reported behavior of Google Cloud Pub/Sub, the Go client
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/invoices, topic: $orders, ackDeadlineSeconds: 60}
      response: {pushConfig: $exists}
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/invoices}
      response: {pushConfig: $exists}
