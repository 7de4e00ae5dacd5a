name: schema.protobuf-required
description: A proto2 message without a required field returns INVALID_ARGUMENT.
level: should
source: the Protocol Buffers language guide for proto2
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: PROTOCOL_BUFFER
          definition: >
            syntax = "proto2";
            message Order { required string item = 1; optional int32 count = 2; }
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: BINARY}}
  - publish: {topic: $topics/orders, messages: [{name: item-only, hex: 0a 01 61}]}
  - publish:
      topic: $topics/orders
      messages: [{name: count-only, hex: 10 07}]
      status: INVALID_ARGUMENT
