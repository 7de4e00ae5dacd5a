name: publish.max-bytes
description: A request over 10 MB is rejected, whether in one message or in several.
level: must
source: cloud.google.com/pubsub/quotas
topics: {orders: {}}
steps:
  - publish: {topic: orders, messages: [small]}
  # Exceeds the limit whether a megabyte is decimal or binary.
  - publish:
      topic: orders
      messages: [{name: huge, size: 10.6MB}]
      status: preferably INVALID_ARGUMENT
  - publish:
      topic: orders
      messages: [{name: half, size: 5.3MB, count: 2}]
      status: preferably INVALID_ARGUMENT
