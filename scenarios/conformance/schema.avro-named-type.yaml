name: schema.avro-named-type
description: An Avro schema can refer to a record by name after defining it.
level: must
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
            {"type": "record", "name": "Order", "fields": [
            {"name": "from", "type":
            {"type": "record", "name": "Address", "fields": [{"name": "city", "type": "string"}]}},
            {"name": "to", "type": "Address"}]}
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - publish:
      topic: $topics/orders
      messages: [{name: valid, data: '{"from": {"city": "a"}, "to": {"city": "b"}}'}]
  - publish:
      topic: $topics/orders
      messages: [{name: invalid, data: '{"from": {"city": "a"}, "to": {"city": 7}}'}]
      status: INVALID_ARGUMENT
