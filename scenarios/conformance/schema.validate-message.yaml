name: schema.validate-message
description: >-
  ValidateMessage accepts data that conforms to a stored or an inline schema, and rejects any other.
level: must
source: ValidateMessage
steps:
  - call:
      method: CreateSchema
      request:
        parent: $project
        schemaId: $schemas/order.id
        schema: &schema
          type: AVRO
          definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
  # In base64, {"item":"a"} and then {"price":7}.
  - call:
      method: ValidateMessage
      request: {parent: $project, name: $schemas/order, encoding: JSON, message: eyJpdGVtIjoiYSJ9}
  - call:
      method: ValidateMessage
      request: {parent: $project, name: $schemas/order, encoding: JSON, message: eyJwcmljZSI6N30=}
      status: preferably INVALID_ARGUMENT
  # A valid one-byte string, then a string with length prefix 4 and only one byte.
  - call:
      method: ValidateMessage
      request: {parent: $project, schema: *schema, encoding: BINARY, message: AmE=}
  - call:
      method: ValidateMessage
      request: {parent: $project, schema: *schema, encoding: BINARY, message: CGE=}
      status: preferably INVALID_ARGUMENT
