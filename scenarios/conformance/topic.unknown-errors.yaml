name: topic.unknown-errors
description: >-
  Updating an unknown topic, or listing its subscriptions or snapshots, returns NOT_FOUND.
level: must
source: cloud.google.com/pubsub/docs/error-codes
steps:
  - call:
      method: UpdateTopic
      request:
        topic: {name: $topics/missing, messageRetentionDuration: 3600s}
        updateMask: messageRetentionDuration
      status: NOT_FOUND
  - call: {method: ListTopicSubscriptions, request: {topic: $topics/missing}, status: NOT_FOUND}
  - call: {method: ListTopicSnapshots, request: {topic: $topics/missing}, status: NOT_FOUND}
