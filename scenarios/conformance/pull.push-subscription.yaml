name: pull.push-subscription
description: A Pull on a push subscription returns FAILED_PRECONDITION.
level: should
source: reported behavior of Google Cloud Pub/Sub
subscriptions:
  hook: {topic: orders, delivery: push}
steps:
  - call:
      method: Pull
      request: {subscription: $hook, maxMessages: 1, returnImmediately: true}
      status: FAILED_PRECONDITION
