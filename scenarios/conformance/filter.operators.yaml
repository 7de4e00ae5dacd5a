name: filter.operators
description: >-
  The operators :, =, != and hasPrefix select messages by attribute and are case-sensitive.
level: must
source: Subscription.filter, cloud.google.com/pubsub/docs/subscription-message-filter
subscriptions:
  has: {topic: orders, delivery: pull, filter: 'attributes:size'}
  equal: {topic: orders, delivery: pull, filter: 'attributes.colour = "red"'}
  unequal: {topic: orders, delivery: pull, filter: 'attributes.colour != "red"'}
  prefix: {topic: orders, delivery: pull, filter: 'hasPrefix(attributes.colour, "red")'}
steps:
  - publish:
      topic: orders
      messages:
        - {name: blue, attributes: {colour: blue}}
        - {name: capitals, attributes: {colour: RED, Size: large}}
        - {name: reddish, attributes: {colour: reddish}}
        - {name: red, attributes: {colour: red, size: large}}
  - receive: {from: has, expect: [red], reply: ack, linger: 2s}
  - receive: {from: equal, expect: [red], reply: ack, linger: 2s}
  - receive: {from: unequal, expect: [blue, capitals, reddish], reply: ack, linger: 2s}
  - receive: {from: prefix, expect: [reddish, red], reply: ack, linger: 2s}
