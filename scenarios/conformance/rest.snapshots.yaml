name: rest.snapshots
description: Snapshots are created, listed, used in a seek and deleted over REST.
level: must
source: the google.api.http options in pubsub.proto
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - http:
      method: PUT
      path: /v1/$snapshots/kept
      body: {subscription: $invoices}
      response: {name: $snapshots/kept, topic: $orders}
  - http: {method: GET, path: /v1/$orders/snapshots, response: {snapshots: [$snapshots/kept]}}
  - http: {method: POST, path: "/v1/$invoices:seek", body: {snapshot: $snapshots/kept}}
  - http: {method: DELETE, path: /v1/$snapshots/kept}
  - http: {method: GET, path: /v1/$snapshots/kept, status: 404}
