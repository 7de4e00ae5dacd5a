name: seek.snapshot-update
description: An update can change a snapshot's labels.
level: should
source: UpdateSnapshot, the Go client
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: CreateSnapshot
      request: {name: $snapshots/kept, subscription: $invoices, labels: {team: sales}}
  - call:
      method: UpdateSnapshot
      request: {snapshot: {name: $snapshots/kept, labels: {team: support}}, updateMask: labels}
      response: &updated {topic: $orders, labels: {team: support}}
  - call: {method: GetSnapshot, request: {snapshot: $snapshots/kept}, response: *updated}
