name: schema.avro-trailing-bytes
description: A binary Avro record that is followed by more bytes returns INVALID_ARGUMENT.
level: should
source: PHP client issue 6463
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
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: BINARY}}
  - publish: {topic: $topics/orders, messages: [{name: exact, hex: 02 61}]}
  - publish:
      topic: $topics/orders
      messages: [{name: trailing, hex: 02 61 02 62}]
      status: INVALID_ARGUMENT
