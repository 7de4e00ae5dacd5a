name: publish.delivery-attempt-attribute
description: >-
  The attribute googclient_deliveryattempt, which clients add to a received message, cannot be
  published.
level: should
source: Google's guide to troubleshooting Dataflow
topics: {orders: {}}
steps:
  - publish:
      topic: orders
      messages: [{name: a, attributes: {googclient_deliveryattempt: "1"}}]
      status: INVALID_ARGUMENT
