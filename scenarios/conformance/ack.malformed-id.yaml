name: ack.malformed-id
description: Acknowledge with an ack id that the target never issued returns INVALID_ARGUMENT.
level: should
source: reported behavior of Google Cloud Pub/Sub
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: Acknowledge
      request: {subscription: $invoices, ackIds: ["not an ack id!"]}
      status: INVALID_ARGUMENT
