# Subscriptions are independent: the backlog of one must not delay another.
description: A push subscription is not delayed by a pull consumer that starts late.
duration: 4s

publishers:
  shop: {topic: orders, rate: 200/s}

subscriptions:
  alerts:
    topic: orders
    delivery: push
    thresholds: [latency.p50 < 5s]
  nightly:
    topic: orders
    delivery: pull
    start: 10s
    thresholds: [latency.p50 > 5s]
