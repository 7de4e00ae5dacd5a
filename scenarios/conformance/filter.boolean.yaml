name: filter.boolean
description: >-
  Filters combine with AND, OR, NOT, - and parentheses, and NOT has the highest precedence.
level: must
source: cloud.google.com/pubsub/docs/subscription-message-filter
subscriptions:
  conjunction: {topic: orders, delivery: pull, filter: 'attributes:a AND attributes:b'}
  disjunction: {topic: orders, delivery: pull, filter: 'attributes:a OR attributes:b'}
  negation: {topic: orders, delivery: pull, filter: 'NOT attributes:a AND attributes:b'}
  minus: {topic: orders, delivery: pull, filter: '-attributes:a'}
  grouped:
    topic: orders
    delivery: pull
    filter: 'attributes:a AND (attributes:b OR attributes:c)'
steps:
  - publish:
      topic: orders
      messages:
        - {name: a, attributes: {a: x}}
        - {name: b, attributes: {b: x}}
        - {name: c, attributes: {c: x}}
        - {name: ab, attributes: {a: x, b: x}}
        - {name: ac, attributes: {a: x, c: x}}
  - receive: {from: conjunction, expect: [ab], reply: ack, linger: 2s}
  - receive: {from: disjunction, expect: [a, b, ab, ac], reply: ack, linger: 2s}
  - receive: {from: negation, expect: [b], reply: ack, linger: 2s}
  - receive: {from: minus, expect: [b, c], reply: ack, linger: 2s}
  - receive: {from: grouped, expect: [ab, ac], reply: ack, linger: 2s}
