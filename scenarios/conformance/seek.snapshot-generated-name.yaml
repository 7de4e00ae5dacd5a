name: seek.snapshot-generated-name
description: >-
  Over gRPC, a snapshot created without a name is assigned one in its subscription's project.
level: should
source: CreateSnapshotRequest.name
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - skip_on: rest
  - call:
      method: CreateSnapshot
      request: {subscription: $invoices}
      response: {name: {$contains: $project/snapshots/}}
      save: {assigned: name}
  - call: {method: GetSnapshot, request: {snapshot: $assigned}, response: {topic: $orders}}
