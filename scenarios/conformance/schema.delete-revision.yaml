name: schema.delete-revision
description: A revision can be deleted, unless it is the schema's only one.
level: must
source: DeleteSchemaRevision, cloud.google.com/pubsub/docs/delete-schema-revision
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
      save: {first: revisionId}
  - call:
      method: CommitSchema
      request:
        name: $schemas/order
        schema:
          name: $schemas/order
          type: AVRO
          definition: >
            {"type": "record", "name": "Order", "fields": [
            {"name": "item", "type": "string"}, {"name": "note", "type": "string", "default": ""}]}
      save: {second: revisionId}
  - call: {method: DeleteSchemaRevision, request: {name: $schemas/order@$second}}
  - call:
      method: ListSchemaRevisions
      request: {name: $schemas/order}
      response: {schemas: [{revisionId: $first}]}
  - call: {method: GetSchema, request: {name: $schemas/order}, response: {revisionId: $first}}
  - call: {method: DeleteSchemaRevision, request: {name: $schemas/order@$first}, status: refused}
