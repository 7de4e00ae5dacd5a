name: exactly-once.error-details
description: >-
  A rejected ack includes an ErrorInfo that lists each failed ack id and its failure reason.
level: should
source: the Python, Node.js and PHP clients
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 20s, exactly_once: true}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a], save: {stale: ackId}, reply: nack}
  - receive: {from: invoices, expect: [a], within: 30s}
  - call:
      method: Acknowledge
      request: {subscription: $invoices, ackIds: [$stale]}
      status: refused
      details:
        reason: EXACTLY_ONCE_ACKID_FAILURE
        metadata: {$stale: PERMANENT_FAILURE_INVALID_ACK_ID}
