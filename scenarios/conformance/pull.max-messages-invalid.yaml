name: pull.max-messages-invalid
description: A Pull whose max_messages is zero or negative is rejected.
level: must
source: PullRequest.max_messages
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: Pull
      request: {subscription: $invoices, maxMessages: 0, returnImmediately: true}
      status: preferably INVALID_ARGUMENT
  - call:
      method: Pull
      request: {subscription: $invoices, maxMessages: -1, returnImmediately: true}
      status: preferably INVALID_ARGUMENT
