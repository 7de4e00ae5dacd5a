# The consumer never acks the first delivery. `done` measures the time to the ack of the second
# delivery, which cannot happen before the lease expires. A redelivery has the same message id.
description: An unacked message is redelivered after its ack deadline, and not before.

publishers:
  billing: {topic: invoices, count: 1}

subscriptions:
  forgetful:
    topic: invoices
    ack_deadline: 10s
    faults:
      - no-ack: {share: 100%}
    thresholds:
      - done.max >= 9.9s
      - redeliveries = 1
      - publish_copies = 0
