name: schema.list
description: >-
  Following the page tokens lists every schema of the project, with its definition only in the FULL
  view.
level: must
source: ListSchemas, ListSchemasRequest.view
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema: &schema
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  - call:
      method: CreateSchema
      request: {parent: $project, schemaId: $schemas/refund.id, schema: *schema}
  - call:
      method: ListSchemas
      request: {parent: $project, pageSize: 1}
      response:
        schemas:
          $contains:
            - {name: {$contains: $schemas/order.id}, type: AVRO, definition: $absent}
            - {name: {$contains: $schemas/refund.id}}
      repeat_for: 20s
  - call:
      method: ListSchemas
      request: {parent: $project, view: FULL}
      response:
        schemas: {$contains: {name: {$contains: $schemas/order.id}, definition: {$contains: Order}}}
