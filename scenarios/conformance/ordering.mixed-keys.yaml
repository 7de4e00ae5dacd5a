name: ordering.mixed-keys
description: A request whose messages have different ordering keys is rejected.
level: must
source: PubsubMessage.ordering_key
topics: {orders: {}}
steps:
  - publish: {topic: orders, messages: [{name: a, key: left}, {name: b, key: left}]}
  - publish:
      topic: orders
      messages: [{name: c, key: left}, {name: d, key: right}]
      status: refused
