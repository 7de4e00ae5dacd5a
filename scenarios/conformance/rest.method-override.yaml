name: rest.method-override
description: A POST with the header X-HTTP-Method-Override set to PATCH is handled as a PATCH.
level: should
source: the Java client
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - http:
      method: POST
      path: /v1/$invoices
      headers: {X-HTTP-Method-Override: PATCH}
      body: {subscription: {ackDeadlineSeconds: 30}, updateMask: ackDeadlineSeconds}
      response: {ackDeadlineSeconds: 30}
