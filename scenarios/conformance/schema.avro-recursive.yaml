name: schema.avro-recursive
description: A recursive Avro schema accepts a linked list of 11 nodes.
level: should
source: the Avro specification
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: AVRO
          definition: >
            {"type": "record", "name": "Node", "fields": [
            {"name": "next", "type": ["null", "Node"]}]}
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: BINARY}}
  # 02 selects another node, and 00 ends the list.
  - publish:
      topic: $topics/orders
      messages: [{name: list, hex: 02 02 02 02 02 02 02 02 02 02 00}]
  - publish:
      topic: $topics/orders
      messages: [{name: unterminated, hex: 02 02}]
      status: INVALID_ARGUMENT
