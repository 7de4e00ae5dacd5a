name: schema.list-revisions
description: >-
  Following the page tokens lists each revision once, with its definition only in the FULL view.
level: must
source: ListSchemaRevisions, ListSchemaRevisionsRequest.view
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
  - call:
      method: ListSchemaRevisions
      request: {name: $schemas/order, view: FULL, pageSize: 1}
      response:
        schemas:
          - {revisionId: $first, definition: {$contains: item}}
          - {revisionId: $second, definition: {$contains: note}}
  - call:
      method: ListSchemaRevisions
      request: {name: $schemas/order, view: BASIC}
      response: {schemas: [{definition: $absent}, {definition: $absent}]}
