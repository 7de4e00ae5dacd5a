name: subscription.list-deleted
description: A deleted subscription is no longer listed under its project or its topic.
level: must
source: DeleteSubscription, ListSubscriptions, ListTopicSubscriptions
subscriptions:
  kept: {topic: orders}
  deleted: {topic: orders}
steps:
  - call: {method: DeleteSubscription, request: {subscription: $deleted}}
  - call:
      method: ListTopicSubscriptions
      request: {topic: $orders}
      response: {subscriptions: [$kept]}
      repeat_for: 20s
  - call:
      method: ListSubscriptions
      request: {project: $project}
      response: {subscriptions: {$contains: {name: $kept}, $not: {$contains: {name: $deleted}}}}
      repeat_for: 20s
