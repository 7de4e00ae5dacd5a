name: rest.patch-name-in-body
description: A PATCH that has the subscription's name in both the path and the body is accepted.
level: should
source: PHP client issue 5533
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - http:
      method: PATCH
      path: /v1/$invoices
      body: {subscription: {name: $invoices, ackDeadlineSeconds: 30}, updateMask: ackDeadlineSeconds}
      response: {ackDeadlineSeconds: 30}
