name: subscription.generated-name
description: >-
  Over gRPC, a subscription created without a name is assigned one in its topic's project.
level: should
source: CreateSubscription
topics: {orders: {}}
steps:
  - skip_on: rest
  - call:
      method: CreateSubscription
      request: {topic: $orders, ackDeadlineSeconds: 60}
      response: {name: {$contains: $project/subscriptions/}}
      save: {chosen: name}
  - call: {method: GetSubscription, request: {subscription: $chosen}, response: {topic: $orders}}
