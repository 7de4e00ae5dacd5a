name: topic.errors
description: >-
  Creating a topic twice returns ALREADY_EXISTS; getting or deleting an unknown one returns
  NOT_FOUND.
level: must
source: DeleteTopic, cloud.google.com/pubsub/docs/error-codes
topics: {orders: {}}
steps:
  - call: {method: CreateTopic, request: {name: $orders}, status: ALREADY_EXISTS}
  - call: {method: GetTopic, request: {topic: $topics/missing}, status: NOT_FOUND}
  - call: {method: DeleteTopic, request: {topic: $topics/missing}, status: NOT_FOUND}
