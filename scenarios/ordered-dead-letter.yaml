# Some brokers stop delivering an ordering key, or the whole subscription, when a message reaches
# the maximum number of delivery attempts.
description: Delivery of an ordering key continues after one of its messages is dead-lettered.

publishers:
  accounts:
    topic: changes
    rate: 100/s
    count: 300
    message: {ordering_keys: 5}

subscriptions:
  projector:
    topic: changes
    delivery: pull
    ordering: true
    dead_letter: {max_attempts: 5}
    faults:
      - poison: {share: 5%}
