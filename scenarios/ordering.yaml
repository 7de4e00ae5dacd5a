# After a nack, that message and all later messages with its key must be redelivered in order.
description: Each ordering key is delivered in order, with competing consumers and nacks.
duration: 5s

publishers:
  ledger:
    topic: entries
    clients: 2
    message: {ordering_keys: 50}

subscriptions:
  balances:
    topic: entries
    ordering: true
    clients: 2
    work: {min: 0ms, max: 20ms}
    faults:
      - nack: {share: 1%}
