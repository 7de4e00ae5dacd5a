name: topic.update
description: An update changes only the fields in its mask, and an empty mask is rejected.
level: must
source: UpdateTopicRequest.update_mask
topics: {orders: {}}
steps:
  - call:
      method: UpdateTopic
      request:
        topic: {name: $orders, labels: {team: sales}, messageRetentionDuration: 3600s}
        updateMask: labels
  - call:
      method: GetTopic
      request: {topic: $orders}
      response: {labels: {team: sales}, messageRetentionDuration: $absent}
  - call:
      method: UpdateTopic
      request:
        topic: {name: $orders, messageRetentionDuration: 7200s}
        updateMask: messageRetentionDuration
  - call:
      method: GetTopic
      request: {topic: $orders}
      response: {labels: {team: sales}, messageRetentionDuration: 7200s}
  - call:
      method: UpdateTopic
      request: {topic: {name: $orders, labels: {team: support}}}
      status: preferably INVALID_ARGUMENT
