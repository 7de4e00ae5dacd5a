name: schema.revision-limit
description: A schema can have up to 20 revisions.
level: must
source: cloud.google.com/pubsub/quotas
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema: &schema
          name: $schemas/order
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  - call: &commit {method: CommitSchema, request: {name: $schemas/order, schema: *schema}}
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call: *commit
  - call:
      method: CommitSchema
      request: {name: $schemas/order, schema: *schema}
      status: FAILED_PRECONDITION or INVALID_ARGUMENT or OUT_OF_RANGE or RESOURCE_EXHAUSTED
