name: rest.gzip
description: A request body may be compressed with gzip.
level: should
source: the Java client
topics: {orders: {}}
steps:
  - http:
      method: PUT
      path: /v1/$subscriptions/invoices
      headers: {Content-Encoding: gzip}
      body: {topic: $orders, ackDeadlineSeconds: 30}
      response: {topic: $orders, ackDeadlineSeconds: 30}
