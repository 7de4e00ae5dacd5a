name: schema.publish-avro
description: >-
  A topic with an Avro schema accepts data that conforms, in JSON or binary, and returns
  INVALID_ARGUMENT for any other.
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
      request: {name: $topics/json, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - publish: {topic: $topics/json, messages: [{name: sound, data: '{"item": "a"}'}]}
  - publish:
      topic: $topics/json
      messages: [{name: other-field, data: '{"price": 7}'}]
      status: INVALID_ARGUMENT
  - call:
      method: CreateTopic
      request: {name: $topics/binary, schemaSettings: {schema: $schemas/order, encoding: BINARY}}
  # A valid one-byte string, then a string with length prefix 4 and only one byte.
  - publish: {topic: $topics/binary, messages: [{name: whole, hex: 02 61}]}
  - publish:
      topic: $topics/binary
      messages: [{name: cut-short, hex: 08 61}]
      status: INVALID_ARGUMENT
