name: schema.unknown-errors
description: >-
  Deleting an unknown schema, committing to it or listing its revisions returns NOT_FOUND.
level: must
source: cloud.google.com/pubsub/docs/error-codes
steps:
  - call: {method: DeleteSchema, request: {name: $schemas/missing}, status: NOT_FOUND}
  - call: {method: ListSchemaRevisions, request: {name: $schemas/missing}, status: NOT_FOUND}
  - call:
      method: CommitSchema
      request:
        name: $schemas/missing
        schema:
          name: $schemas/missing
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
      status: NOT_FOUND
