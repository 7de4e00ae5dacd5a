name: rest.name-in-body
description: A PUT that has the resource's name in both the path and the body is accepted.
level: should
source: Java client issue 2199
steps:
  - http:
      method: PUT
      path: /v1/$topics/orders
      body: {name: $topics/orders}
      response: {name: $topics/orders}
  - http:
      method: PUT
      path: /v1/$subscriptions/invoices
      body: {name: $subscriptions/invoices, topic: $topics/orders}
      response: {name: $subscriptions/invoices}
