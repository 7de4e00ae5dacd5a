# The consumers keep receiving after the last ack, to detect the redelivery of an acked message.
description: No message is redelivered during its lease or after a confirmed ack.
duration: 3s

publishers:
  payments:
    topic: charges
    faults:
      - lose-reply: {share: 1%}   # a retry publishes a duplicate with a new id, which is permitted

subscriptions:
  settlement:
    topic: charges
    exactly_once: true
    clients: 2
    work: 5ms
    faults:
      - nack: {share: 1%}
