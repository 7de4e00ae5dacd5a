name: seek.snapshot-name-rules
description: A snapshot id follows the same rules as a topic id.
level: must
source: CreateSnapshotRequest.name
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call: {method: CreateSnapshot, request: {name: $snapshots/long$fill(255), subscription: $invoices}}
  - call:
      method: CreateSnapshot
      request: {name: $snapshots/long$fill(256), subscription: $invoices}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSnapshot
      request: {name: $project/snapshots/9$fill(12), subscription: $invoices}
      status: preferably INVALID_ARGUMENT
  - call:
      method: CreateSnapshot
      request: {name: $project/snapshots/goog$fill(16), subscription: $invoices}
      status: preferably INVALID_ARGUMENT
