name: seek.snapshot-update-mask
description: An update of a snapshot with an empty mask is rejected.
level: must
source: UpdateSnapshotRequest.update_mask
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call: {method: CreateSnapshot, request: {name: $snapshots/kept, subscription: $invoices}}
  - call:
      method: UpdateSnapshot
      request: {snapshot: {name: $snapshots/kept, labels: {team: support}}}
      status: preferably INVALID_ARGUMENT
