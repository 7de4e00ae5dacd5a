name: ordering.filter
description: A message that a filter excludes does not block later messages of its key.
level: must
source: Subscription.filter, cloud.google.com/pubsub/docs/ordering
subscriptions:
  invoices: {topic: orders, delivery: pull, ordering: true, filter: 'attributes:color'}
steps:
  - publish:
      topic: orders
      messages:
        - {name: a, key: k, attributes: {color: red}}
        - {name: excluded, key: k}
        - {name: b, key: k, attributes: {color: red}}
  # The filter cases detect the delivery of an excluded message.
  - receive: {from: invoices, expect: [a, b], allow: [excluded], ordered: true, reply: ack}
