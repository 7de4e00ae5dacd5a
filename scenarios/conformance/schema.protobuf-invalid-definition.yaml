name: schema.protobuf-invalid-definition
description: A malformed Protocol Buffer definition is rejected.
level: must
source: Schema.definition
steps:
  - call:
      method: ValidateSchema
      request:
        parent: $project
        schema:
          type: PROTOCOL_BUFFER
          definition: 'syntax = "proto3"; message Order { string item = 1; }'
  - call:
      method: ValidateSchema
      request:
        parent: $project
        schema:
          type: PROTOCOL_BUFFER
          definition: 'syntax = "proto3"; message Order { string item; }'
      status: preferably INVALID_ARGUMENT
