name: rest.schemas
description: >-
  Schemas are created, read and deleted over REST, with the schema id and the view as query
  parameters.
level: must
source: the google.api.http options in schema.proto
steps:
  - http:
      method: POST
      path: /v1/$project/schemas?schemaId=$schemas/order.id
      body:
        type: AVRO
        definition: '{"type": "record", "name": "Order", "fields": [{"name": "item", "type": "string"}]}'
      response: {name: {$contains: $schemas/order.id}}
  - http:
      method: GET
      path: /v1/$schemas/order?view=FULL
      response: {definition: {$contains: Order}}
  - http: {method: GET, path: "/v1/$schemas/order?view=BASIC", response: {definition: $absent}}
  - http: {method: DELETE, path: /v1/$schemas/order}
  - http: {method: GET, path: /v1/$schemas/order, status: 404}
