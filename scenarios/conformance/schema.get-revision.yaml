name: schema.get-revision
description: GetSchema returns the latest revision, or the one whose id follows an @ in the name.
level: must
source: GetSchema, Schema.revision_id, Schema.revision_create_time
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
      method: GetSchema
      request: {name: $schemas/order, view: FULL}
      response:
        revisionId: $second
        revisionCreateTime: {$between: [$now - 10m, $now + 10m]}
        definition: {$contains: note}
  - call:
      method: GetSchema
      request: {name: $schemas/order@$first, view: FULL}
      response: {revisionId: $first, definition: {$contains: item, $not: {$contains: note}}}
