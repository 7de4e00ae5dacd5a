name: rest.empty-body
description: A PUT without a body creates a topic.
level: should
source: reported behavior of Google Cloud Pub/Sub
steps:
  - http: {method: PUT, path: /v1/$topics/orders, response: {name: $topics/orders}}
