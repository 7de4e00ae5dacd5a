name: seek.snapshot-list
description: >-
  Following the page tokens lists the snapshots of a project or of one topic, and no page exceeds
  page_size.
level: must
source: ListSnapshots, ListTopicSnapshots
subscriptions:
  invoices: {topic: orders}
  refunds: {topic: returns}
steps:
  - call: {method: CreateSnapshot, request: {name: $snapshots/first, subscription: $invoices}}
  - call: {method: CreateSnapshot, request: {name: $snapshots/second, subscription: $invoices}}
  - call: {method: CreateSnapshot, request: {name: $snapshots/other, subscription: $refunds}}
  - call:
      method: ListSnapshots
      request: {project: $project, pageSize: 2}
      response:
        snapshots:
          $contains:
            - {name: $snapshots/first, topic: $orders}
            - {name: $snapshots/second, topic: $orders}
            - {name: $snapshots/other, topic: $returns}
      repeat_for: 20s
  - call:
      method: ListTopicSnapshots
      request: {topic: $orders, pageSize: 1}
      response: {snapshots: [$snapshots/first, $snapshots/second]}
