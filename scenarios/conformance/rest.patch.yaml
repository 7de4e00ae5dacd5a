name: rest.patch
description: PATCH accepts the subscription and its update mask in the request body.
level: must
source: UpdateSubscription
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - http:
      method: PATCH
      path: /v1/$invoices
      body: {subscription: {ackDeadlineSeconds: 30}, updateMask: ackDeadlineSeconds}
      response: {ackDeadlineSeconds: 30}
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {ackDeadlineSeconds: 30}
