name: filter.quoting
description: >-
  A filter can contain quoted keys, escape sequences in strings, and unquoted keys with hyphens.
level: must
source: cloud.google.com/pubsub/docs/subscription-message-filter
subscriptions:
  quoted: {topic: orders, delivery: pull, filter: 'attributes:"example.com/tag"'}
  escaped: {topic: orders, delivery: pull, filter: 'attributes.note = "say \"\u00e9\""'}
  hyphened: {topic: orders, delivery: pull, filter: 'attributes.order-type = "gift"'}
steps:
  - publish:
      topic: orders
      messages:
        - {name: tagged, attributes: {example.com/tag: x}}
        - {name: noted, attributes: {note: 'say "é"'}}
        - {name: gift, attributes: {order-type: gift}}
  - receive: {from: quoted, expect: [tagged], reply: ack, linger: 2s}
  - receive: {from: escaped, expect: [noted], reply: ack, linger: 2s}
  - receive: {from: hyphened, expect: [gift], reply: ack, linger: 2s}
