name: schema.avro-types
description: >-
  Avro JSON is validated against the type of each field, including enums, arrays and maps.
level: must
source: the Avro specification, Google's guide to publishing with a schema
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: AVRO
          definition: >
            {"type": "record", "name": "Order", "fields": [
            {"name": "size", "type": {"type": "enum", "name": "Size", "symbols": ["S", "L"]}},
            {"name": "counts", "type": {"type": "array", "items": "int"}},
            {"name": "flags", "type": {"type": "map", "values": "boolean"}}]}
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - publish:
      topic: $topics/orders
      messages: [{name: valid, data: '{"size": "S", "counts": [1, 2], "flags": {"gift": true}}'}]
  - publish:
      topic: $topics/orders
      messages: [{name: unknown-symbol, data: '{"size": "M", "counts": [], "flags": {}}'}]
      status: INVALID_ARGUMENT
  - publish:
      topic: $topics/orders
      messages: [{name: wrong-item, data: '{"size": "S", "counts": ["one"], "flags": {}}'}]
      status: INVALID_ARGUMENT
  - publish:
      topic: $topics/orders
      messages: [{name: missing-field, data: '{"size": "S", "counts": []}'}]
      status: INVALID_ARGUMENT
