name: subscription.list-paging
description: >-
  Following the page tokens lists every subscription of the project with its settings, and no page
  exceeds page_size.
level: must
source: ListSubscriptions
subscriptions:
  first: {topic: orders, ack_deadline: 30s}
  second: {topic: orders}
  third: {topic: orders}
  fourth: {topic: returns}
  fifth: {topic: returns}
steps:
  - call:
      method: ListSubscriptions
      request: {project: $project, pageSize: 4}
      response:
        subscriptions:
          $contains:
            - {name: $first, topic: $orders, ackDeadlineSeconds: 30}
            - {name: $second}
            - {name: $third}
            - {name: $fourth, topic: $returns}
            - {name: $fifth}
      # Other cases delete subscriptions meanwhile, which may shift the pages.
      repeat_for: 30s
