name: ack.redelivery-unchanged
description: >-
  A redelivered message has the attributes, ordering key and publish time of its first delivery.
level: must
source: PubsubMessage
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [{name: a, key: k, attributes: {color: red}}]}
  - receive: {from: invoices, expect: [a], save: {published: publishTime}}
  - receive:
      from: invoices
      expect: [a]
      within: 30s
      fields: {a: {attributes: {color: red}, orderingKey: k, publishTime: $published}}
