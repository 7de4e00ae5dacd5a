name: topic.label-rules
description: >-
  A topic's label keys and values have up to 63 lower-case letters, digits, underscores and hyphens,
  and a key starts with a letter.
level: must
source: cloud.google.com/pubsub/docs/labels
steps:
  - call:
      method: CreateTopic
      request: {name: $topics/valid, labels: {$fill(63): $fill(63), cost_center-7: "", città: "1"}}
  - call:
      method: CreateTopic
      request: {name: $topics/key-characters, labels: {Not Valid: v}}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateTopic
      request: {name: $topics/key-start, labels: {7th: v}}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateTopic
      request: {name: $topics/key-length, labels: {$fill(64): v}}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateTopic
      request: {name: $topics/value-characters, labels: {team: Not Valid}}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateTopic
      request: {name: $topics/value-length, labels: {team: $fill(64)}}
      status: preferably INVALID_ARGUMENT
