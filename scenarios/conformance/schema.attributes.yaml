name: schema.attributes
description: >-
  A message from a topic with a schema is delivered with attributes for the schema's name, encoding
  and revision.
level: must
source: cloud.google.com/pubsub/docs/schemas-valid
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
      save: {revision: revisionId}
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - call:
      method: CreateSubscription
      request: {name: $subscriptions/invoices, topic: $topics/orders, ackDeadlineSeconds: 60}
  - publish: {topic: $topics/orders, messages: [{name: a, data: '{"item": "a"}'}]}
  - receive:
      from: $subscriptions/invoices
      expect: [a]
      fields:
        a:
          attributes:
            googclient_schemaname: {$contains: $schemas/order.id}
            googclient_schemaencoding: JSON
            googclient_schemarevisionid: $revision
