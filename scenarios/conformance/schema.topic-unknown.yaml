name: schema.topic-unknown
description: A topic that names an unknown schema is rejected.
level: must
source: SchemaSettings.schema, cloud.google.com/pubsub/docs/error-codes
steps:
  - call:
      method: CreateTopic
      request: {name: $topics/orders, schemaSettings: {schema: $schemas/missing, encoding: JSON}}
      status: refused
