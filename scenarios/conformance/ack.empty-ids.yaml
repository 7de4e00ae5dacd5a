name: ack.empty-ids
description: An Acknowledge or ModifyAckDeadline request without ack ids is rejected.
level: must
source: AcknowledgeRequest.ack_ids, ModifyAckDeadlineRequest.ack_ids
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: Acknowledge
      request: {subscription: $invoices}
      status: preferably INVALID_ARGUMENT
  - call:
      method: ModifyAckDeadline
      request: {subscription: $invoices, ackDeadlineSeconds: 30}
      status: preferably INVALID_ARGUMENT
