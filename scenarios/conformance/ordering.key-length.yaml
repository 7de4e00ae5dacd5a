name: ordering.key-length
description: An ordering key can be up to 1 KB long.
level: must
source: cloud.google.com/pubsub/docs/ordering
topics: {orders: {}}
steps:
  # The lengths are on each side of the limit, whether a kilobyte is decimal or binary.
  - publish: {topic: orders, messages: [{name: longest, key: $fill(1000)}]}
  - publish:
      topic: orders
      messages: [{name: over, key: $fill(1025)}]
      status: preferably INVALID_ARGUMENT
