name: topic.list-subscriptions
description: ListTopicSubscriptions returns the topic's subscriptions and no others.
level: must
source: ListTopicSubscriptions
subscriptions:
  invoices: {topic: orders}
  shipping: {topic: orders}
  refunds: {topic: returns}
steps:
  - call:
      method: ListTopicSubscriptions
      request: {topic: $orders}
      response: {subscriptions: [$invoices, $shipping]}
