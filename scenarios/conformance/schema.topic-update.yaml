name: schema.topic-update
description: An update can add a schema to a topic, and remove it.
level: must
source: UpdateTopic, Google's guide to associating a schema with a topic
topics: {orders: {}}
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema:
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  - call:
      method: UpdateTopic
      request:
        topic: &added {name: $orders, schemaSettings: {schema: $schemas/order, encoding: JSON}}
        updateMask: schemaSettings
  - call: {method: GetTopic, request: {topic: $orders}, response: *added}
  - call:
      method: Publish
      request: &not-json {topic: $orders, messages: [{data: YQ==}]}
      status: INVALID_ARGUMENT
      repeat_for: 30s
  - call: {method: UpdateTopic, request: {topic: {name: $orders}, updateMask: schemaSettings}}
  - call: {method: Publish, request: *not-json, repeat_for: 30s}
