name: publish.max-messages
description: A Publish request can contain up to 1,000 messages.
level: must
source: cloud.google.com/pubsub/quotas
topics: {orders: {}}
steps:
  - publish: {topic: orders, messages: [{name: most, count: 1000}]}
  - publish:
      topic: orders
      messages: [{name: over, count: 1001}]
      status: preferably INVALID_ARGUMENT
