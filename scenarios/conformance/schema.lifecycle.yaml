name: schema.lifecycle
description: >-
  A schema can be created, read with or without its definition, and deleted, with the standard error
  codes.
level: must
source: SchemaView, cloud.google.com/pubsub/docs/error-codes
steps:
  - call:
      method: CreateSchema
      request: &create
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  - call:
      method: GetSchema
      request: {name: $schemas/order, view: FULL}
      response: {name: {$contains: $schemas/order.id}, type: AVRO, definition: {$contains: Order}}
  - call:
      method: GetSchema
      request: {name: $schemas/order, view: BASIC}
      response: {type: AVRO, definition: $absent}
  - call: {method: CreateSchema, request: *create, status: ALREADY_EXISTS}
  - call: {method: DeleteSchema, request: {name: $schemas/order}}
  - call: {method: GetSchema, request: {name: $schemas/order}, status: NOT_FOUND}
