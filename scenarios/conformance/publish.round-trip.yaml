name: publish.round-trip
description: >-
  Data, attributes and ordering key are delivered unchanged, with a publish time set by the server.
level: must
source: PubsubMessage
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish:
      topic: orders
      messages:
        - name: a
          hex: 00 ff fe 80 0a 0d c3 28 00
          key: customer-7
          attributes: {città: "東京 🚚", blank: "", Mixed-Case: " spaced "}
  # A delivery is identified by its data, so corrupted data fails this step.
  - receive:
      from: invoices
      expect: [a]
      fields:
        a:
          attributes: {città: "東京 🚚", blank: "", Mixed-Case: " spaced "}
          orderingKey: customer-7
          publishTime: {$between: [$now - 10m, $now + 10m]}
