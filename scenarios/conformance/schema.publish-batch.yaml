name: schema.publish-batch
description: Every message of a Publish request is validated against the schema.
level: must
source: SchemaSettings, Google's guide to publishing with a schema
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - publish:
      topic: $topics/orders
      messages: [{name: a, data: '{"item": "a"}'}, {name: b, data: '{"item": "b"}'}]
  - publish:
      topic: $topics/orders
      messages: [{name: valid, data: '{"item": "c"}'}, {name: invalid, data: '{"price": 7}'}]
      status: INVALID_ARGUMENT
