name: ack.modack-bounds
description: ModifyAckDeadline accepts deadlines from 0 to 600 seconds and rejects others.
level: must
source: ModifyAckDeadlineRequest.ack_deadline_seconds
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a, b, c]}
  - receive: {from: invoices, expect: [a, b, c]}
  - extend: {from: invoices, messages: [a], to: 600s}
  - extend: {from: invoices, messages: [b], to: 1s}
  - extend: {from: invoices, messages: [c], to: 0s}
  - call:
      method: ModifyAckDeadline
      request: {subscription: $invoices, ackIds: [$a.ack_id], ackDeadlineSeconds: -1}
      status: preferably INVALID_ARGUMENT
  - extend: {from: invoices, messages: [a], to: 601s, status: preferably INVALID_ARGUMENT}
