name: publish.attribute-limits
description: >-
  A message can have up to 100 attributes, with keys of up to 256 bytes and values of up to 1,024
  bytes.
level: must
source: cloud.google.com/pubsub/quotas
topics: {orders: {}}
steps:
  - publish: {topic: orders, messages: [{name: most, extra_attributes: 100}]}
  - publish: {topic: orders, messages: [{name: longest, attributes: {$fill(256): $fill(1024)}}]}
  - publish:
      topic: orders
      messages: [{name: too-many, extra_attributes: 101}]
      status: preferably INVALID_ARGUMENT
  - publish:
      topic: orders
      messages: [{name: long-key, attributes: {$fill(257): v}}]
      status: preferably INVALID_ARGUMENT
  - publish:
      topic: orders
      messages: [{name: long-value, attributes: {k: $fill(1025)}}]
      status: preferably INVALID_ARGUMENT
