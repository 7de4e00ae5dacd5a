name: publish.reserved-attribute
description: An attribute key may not be empty, nor start with "goog" in any case.
level: should
source: reported behavior of Google Cloud Pub/Sub
topics: {orders: {}}
steps:
  - publish: {topic: orders, messages: [{name: plain, attributes: {good: v}}]}
  - publish:
      topic: orders
      messages: [{name: lower, attributes: {google: v}}]
      status: INVALID_ARGUMENT
  - publish:
      topic: orders
      messages: [{name: upper, attributes: {GOOGx: v}}]
      status: INVALID_ARGUMENT
  - publish:
      topic: orders
      messages: [{name: blank, attributes: {"": v}}]
      status: INVALID_ARGUMENT
