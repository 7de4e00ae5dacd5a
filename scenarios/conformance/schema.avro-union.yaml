name: schema.avro-union
description: In Avro JSON, a union is accepted as null or as an object that names the branch.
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
            {"name": "note", "type": ["null", "string", "long"]}]}
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - publish: {topic: $topics/orders, messages: [{name: none, data: '{"note": null}'}]}
  - publish: {topic: $topics/orders, messages: [{name: text, data: '{"note": {"string": "a"}}'}]}
  - publish: {topic: $topics/orders, messages: [{name: number, data: '{"note": {"long": 7}}'}]}
