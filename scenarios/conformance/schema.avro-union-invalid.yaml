name: schema.avro-union-invalid
description: >-
  In Avro JSON, a union value that is bare or names the wrong branch returns INVALID_ARGUMENT.
level: should
source: the Avro specification, reported behavior of Google Cloud Pub/Sub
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
  - publish: {topic: $topics/orders, messages: [{name: valid, data: '{"note": null}'}]}
  - publish:
      topic: $topics/orders
      messages: [{name: bare, data: '{"note": "a"}'}]
      status: INVALID_ARGUMENT
  - publish:
      topic: $topics/orders
      messages: [{name: wrong-branch, data: '{"note": {"long": "a"}}'}]
      status: INVALID_ARGUMENT
