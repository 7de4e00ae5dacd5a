name: topic.update-retention
description: >-
  An update can change or remove a topic's retention, within the same limits as at creation.
level: must
source: Topic.message_retention_duration, UpdateTopicRequest.update_mask
topics:
  orders: {api: {messageRetentionDuration: 3600s}}
steps:
  - call:
      method: UpdateTopic
      request:
        topic: {name: $orders, messageRetentionDuration: 7200s}
        updateMask: messageRetentionDuration
      response: {name: $orders, messageRetentionDuration: 7200s}
  - call:
      method: UpdateTopic
      request:
        topic: {name: $orders, messageRetentionDuration: 599s}
        updateMask: messageRetentionDuration
      status: preferably INVALID_ARGUMENT
  - call: {method: GetTopic, request: {topic: $orders}, response: {messageRetentionDuration: 7200s}}
  - call:
      method: UpdateTopic
      request: {topic: {name: $orders}, updateMask: messageRetentionDuration}
  - call:
      method: GetTopic
      request: {topic: $orders}
      response: {messageRetentionDuration: $absent}
