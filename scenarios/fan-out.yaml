# Each subscription receives every message of its topic, regardless of the delivery mode.
description: One topic delivers to a pull subscription and a push subscription.

publishers:
  shop: {topic: orders, rate: 500/s, count: 1000}

subscriptions:
  warehouse:
    topic: orders
    delivery: pull
    thresholds: [unique = 1000]
  mailer:
    topic: orders
    delivery: push
    thresholds: [unique = 1000]
