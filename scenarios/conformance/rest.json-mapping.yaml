name: rest.json-mapping
description: >-
  A request may have field names in snake case, numbers in quotes, and data in URL-safe base64
  without padding.
level: must
source: the ProtoJSON format
topics: {orders: {}}
steps:
  - http:
      method: PUT
      path: /v1/$subscriptions/invoices
      body: {topic: $orders, ack_deadline_seconds: "30"}
      response: {ackDeadlineSeconds: 30}
  - http: {method: POST, path: "/v1/$orders:publish", body: {messages: [{data: "-_8"}]}}
  - http:
      method: POST
      path: /v1/$subscriptions/invoices:pull
      body: {max_messages: 1}
      response: {receivedMessages: [{message: {data: +/8=}}]}
      repeat_for: 20s
