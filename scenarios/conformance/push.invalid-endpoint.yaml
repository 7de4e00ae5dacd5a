name: push.invalid-endpoint
description: A push endpoint that is not a URL is rejected.
level: should
source: PushConfig.push_endpoint
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/hook, topic: $orders, pushConfig: {pushEndpoint: not a url}}
      status: refused
