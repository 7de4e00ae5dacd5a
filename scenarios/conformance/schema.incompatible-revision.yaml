name: schema.incompatible-revision
description: A revision of an Avro schema that is incompatible with the previous one is rejected.
level: must
source: cloud.google.com/pubsub/docs/commit-schema-revision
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
      method: CommitSchema
      request:
        name: $schemas/order
        schema:
          name: $schemas/order
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "long"}]}'
      status: refused
