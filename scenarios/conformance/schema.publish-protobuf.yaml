name: schema.publish-protobuf
description: >-
  A topic with a Protocol Buffer schema accepts data that conforms, in JSON or binary, and returns
  INVALID_ARGUMENT for any other.
level: must
source: Schema.Type, Google's guide to publishing with a schema
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: PROTOCOL_BUFFER
          definition: 'syntax = "proto3"; message Order { string item = 1; }'
  - call:
      method: CreateTopic
      request: {name: $topics/json, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - publish: {topic: $topics/json, messages: [{name: sound, data: '{"item": "a"}'}]}
  - publish:
      topic: $topics/json
      messages: [{name: wrong-type, data: '{"item": {"price": 7}}'}]
      status: INVALID_ARGUMENT
  - call:
      method: CreateTopic
      request: {name: $topics/binary, schemaSettings: {schema: $schemas/order, encoding: BINARY}}
  # A valid one-byte string, then a string with length prefix 4 and only one byte.
  - publish: {topic: $topics/binary, messages: [{name: whole, hex: 0a 01 61}]}
  - publish:
      topic: $topics/binary
      messages: [{name: cut-short, hex: 0a 04 61}]
      status: INVALID_ARGUMENT
