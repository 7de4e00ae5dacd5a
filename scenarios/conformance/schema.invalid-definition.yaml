name: schema.invalid-definition
description: >-
  A malformed definition is rejected, both when a schema is validated and when it is created.
level: must
source: Schema.definition
steps:
  - call:
      method: ValidateSchema
      request:
        parent: $project
        schema:
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  - call:
      method: ValidateSchema
      request: {parent: $project, schema: {type: AVRO, definition: '{"type": "nonsense"}'}}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/broken.id
        schema: {type: AVRO, definition: '{"type": "nonsense"}'}
      status: preferably INVALID_ARGUMENT
