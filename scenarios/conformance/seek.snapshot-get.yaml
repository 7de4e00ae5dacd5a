name: seek.snapshot-get
description: GetSnapshot returns the snapshot's name, topic, labels and expiry time.
level: must
source: CreateSnapshotRequest.labels, GetSnapshot
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: CreateSnapshot
      request: {name: $snapshots/kept, subscription: $invoices, labels: {team: sales}}
  - call:
      method: GetSnapshot
      request: {snapshot: $snapshots/kept}
      response:
        name: $snapshots/kept
        topic: $orders
        labels: {team: sales}
        expireTime: {$between: [$now + 6d23h, $now + 7d1h]}
