# A minimal scenario: one publisher, one subscription, and nacks that cause some redeliveries.
description: Checks delivery and measures latency at a constant rate, with 1% of messages nacked.
duration: 5s

publishers:
  checkout:
    topic: orders
    rate: 2000/s
    message: {size: 1KiB}

subscriptions:
  shipping:
    topic: orders
    delivery: streaming-pull   # or pull, or push
    faults:
      - nack: {share: 1%}
    thresholds:
      - missing = 0
