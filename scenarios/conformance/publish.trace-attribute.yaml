name: publish.trace-attribute
description: >-
  The attribute googclient_traceparent is accepted and delivered, although it starts with "goog".
level: should
source: the Python client, which publishes it when tracing is enabled
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish:
      topic: orders
      messages:
        - name: a
          attributes: &trace
            googclient_traceparent: 00-0123456789abcdef0123456789abcdef-0123456789abcdef-01
  - receive: {from: invoices, expect: [a], fields: {a: {attributes: *trace}}}
