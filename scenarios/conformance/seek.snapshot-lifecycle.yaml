name: seek.snapshot-lifecycle
description: >-
  A snapshot expires 7 days after its oldest unacked message was published, is listed under its
  topic, and has the standard error codes.
level: must
source: CreateSnapshot, Snapshot.expire_time
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
  - wait: 8s
  - call:
      method: CreateSnapshot
      request: {name: $snapshots/kept, subscription: $invoices}
      response:
        topic: $orders
        expireTime: {$between: [$a.publish_time + 6d23h59m, $a.publish_time + 7d4s]}
  - call:
      method: ListTopicSnapshots
      request: {topic: $orders}
      response: {snapshots: [$snapshots/kept]}
  - call:
      method: CreateSnapshot
      request: {name: $snapshots/kept, subscription: $invoices}
      status: ALREADY_EXISTS
  - call:
      method: CreateSnapshot
      request: {name: $snapshots/stray, subscription: $subscriptions/missing}
      status: NOT_FOUND
  - call: {method: DeleteSnapshot, request: {snapshot: $snapshots/kept}}
  - call: {method: GetSnapshot, request: {snapshot: $snapshots/kept}, status: NOT_FOUND}
