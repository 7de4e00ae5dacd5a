name: rest.unknown-field
description: >-
  A body with an unknown field, such as a PATCH without its subscription wrapper, returns 400 and
  changes nothing.
level: should
source: reported behavior of Google Cloud Pub/Sub
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - http: {method: PUT, path: /v1/$topics/returns, body: {noSuchField: true}, status: 400}
  - http: {method: GET, path: /v1/$topics/returns, status: 404}
  - http:
      method: PATCH
      path: /v1/$invoices
      body: {ackDeadlineSeconds: 30, updateMask: ackDeadlineSeconds}
      status: 400
  - http: {method: GET, path: /v1/$invoices, response: {ackDeadlineSeconds: 120}}
