name: rest.patch-query-mask
description: PATCH accepts the update mask as a query parameter.
level: should
source: Google's Terraform provider
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - http:
      method: PATCH
      path: /v1/$invoices?updateMask=ackDeadlineSeconds
      body: {subscription: {ackDeadlineSeconds: 30, retainAckedMessages: true}}
      response: {ackDeadlineSeconds: 30, retainAckedMessages: false}
