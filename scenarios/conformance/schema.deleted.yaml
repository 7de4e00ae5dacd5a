name: schema.deleted
description: A topic whose schema has been deleted reports the schema as _deleted-schema_.
level: must
source: SchemaSettings.schema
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
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/order, encoding: JSON}}
  - call: {method: DeleteSchema, request: {name: $schemas/order}}
  - call:
      method: GetTopic
      request: {topic: $topics/orders}
      response: {schemaSettings: {schema: _deleted-schema_}}
