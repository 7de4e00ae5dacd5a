name: topic.list-fields
description: ListTopics returns each topic's settings, and omits a deleted topic.
level: must
source: ListTopics, Topic
topics:
  orders: {api: {labels: {team: sales}, messageRetentionDuration: 3600s}}
  returns: {}
steps:
  - call: {method: DeleteTopic, request: {topic: $returns}}
  - call:
      method: ListTopics
      request: {project: $project}
      response:
        topics:
          $contains: {name: $orders, labels: {team: sales}, messageRetentionDuration: 3600s}
          $not: {$contains: {name: $returns}}
      repeat_for: 20s
