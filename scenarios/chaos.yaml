# Injects several kinds of fault in one run. The plots shade the intervals in which a fault is
# active, and the result includes recovery times.
description: Delivery guarantees are checked under network, publisher and consumer faults.
duration: 12s

publishers:
  checkout:
    topic: orders
    clients: 2
    message: {ordering_keys: 100}
    faults:
      - lose-reply: {share: 0.5%}
      - reset: {at: 2s}

subscriptions:
  shipping:
    topic: orders
    clients: 2
    ordering: true
    work: 2ms
    faults:
      - nack: {share: 1%}
      - latency: {delay: 50ms, jitter: 10ms, at: 3s, for: 2s}
  billing:
    topic: orders
    delivery: pull
    dead_letter: {max_attempts: 5}
    faults:
      - poison: {share: 0.2%}
      - blackhole: {at: 6s, for: 1s}
      - crash: {at: 9s}
