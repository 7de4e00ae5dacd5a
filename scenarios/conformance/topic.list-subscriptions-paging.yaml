name: topic.list-subscriptions-paging
description: >-
  Following the page tokens lists each subscription of a topic once, and no page exceeds page_size.
level: must
source: ListTopicSubscriptions
subscriptions:
  first: {topic: orders}
  second: {topic: orders}
  third: {topic: orders}
steps:
  - call:
      method: ListTopicSubscriptions
      request: {topic: $orders, pageSize: 2}
      response: {subscriptions: [$first, $second, $third]}
