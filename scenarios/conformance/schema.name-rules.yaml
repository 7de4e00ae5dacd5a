name: schema.name-rules
description: A schema id follows the same rules as a topic id.
level: must
source: CreateSchemaRequest.schema_id
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/long.id$fill(255)
        schema: &schema
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  - call:
      method: CreateSchema
      request: {parent: $project, schemaId: $schemas/long.id$fill(256), schema: *schema}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSchema
      request: {parent: $project, schemaId: 9$fill(12), schema: *schema}
      status: preferably INVALID_ARGUMENT
