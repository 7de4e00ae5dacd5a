name: schema.revision-range
description: A topic accepts a message that conforms to any revision in its range, and no other.
level: must
source: SchemaSettings.first_revision_id, SchemaSettings.last_revision_id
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
      method: CreateTopic
      request:
        name: $topics/both
        schemaSettings: &both
          schema: $schemas/order
          encoding: BINARY
          firstRevisionId: $first
          lastRevisionId: $second
  - call: {method: GetTopic, request: {topic: $topics/both}, response: {schemaSettings: *both}}
  # One string conforms only to the first revision, and two conform to the second.
  - publish: {topic: $topics/both, messages: [{name: old, hex: 02 61}]}
  - publish: {topic: $topics/both, messages: [{name: new, hex: 02 61 02 62}]}
  - call:
      method: CreateTopic
      request:
        name: $topics/newer
        schemaSettings: {schema: $schemas/order, encoding: BINARY, firstRevisionId: $second}
  - publish: {topic: $topics/newer, messages: [{name: in-range, hex: 02 63 02 64}]}
  - publish:
      topic: $topics/newer
      messages: [{name: out-of-range, hex: 02 63}]
      status: INVALID_ARGUMENT
