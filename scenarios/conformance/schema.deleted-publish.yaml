name: schema.deleted-publish
description: Publishing to a topic whose schema has been deleted is rejected.
level: must
source: cloud.google.com/pubsub/docs/delete-schema-revision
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
  - call: {method: Publish, request: &valid {topic: $topics/orders, messages: [{data: AmE=}]}}
  - call: {method: DeleteSchema, request: {name: $schemas/order}}
  - call: {method: Publish, request: *valid, status: refused, repeat_for: 30s}
