name: stream.message-fields
description: >-
  A stream delivers a message with its data, attributes, ordering key, message id and publish time.
level: must
source: PubsubMessage, StreamingPullResponse.received_messages
subscriptions:
  invoices: {topic: orders, ack_deadline: 2m}
steps:
  - open: {stream: worker, from: invoices, request: {clientId: $invoices.id}}
  - publish:
      topic: orders
      messages: [{name: a, hex: 00 ff fe 80, key: k, attributes: {città: 東京, blank: ""}}]
  - receive:
      from: worker
      expect: [a]
      fields:
        a:
          attributes: {città: 東京, blank: ""}
          orderingKey: k
          messageId: $a.id
          publishTime: {$between: [$now - 10m, $now + 10m]}
