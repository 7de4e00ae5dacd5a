name: subscription.update-unknown-field
description: An update mask that names an unknown field returns INVALID_ARGUMENT.
level: should
source: google.protobuf.FieldMask, reported behavior of Google Cloud Pub/Sub
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: UpdateSubscription
      request: {subscription: {name: $invoices}, updateMask: noSuchField}
      status: INVALID_ARGUMENT
