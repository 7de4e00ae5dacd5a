name: rest.system-parameters
description: >-
  A request may have the query parameter $alt, with which clients ask for JSON with numeric enums.
level: should
source: the Python client
topics: {orders: {}}
steps:
  - http:
      method: GET
      path: /v1/$orders?%24alt=json%3Benum-encoding%3Dint
      response: {name: $orders}
