name: stream.empty-request
description: An empty request does not close a stream or stop its deliveries.
level: should
source: the Python, Node.js and Go clients
subscriptions:
  invoices: {topic: orders, delivery: streaming-pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [before]}
  - receive: {from: invoices, expect: [before], reply: ack}
  - send: {stream: invoices, request: {}}
  - wait: 1s
  - publish: {topic: orders, messages: [after]}
  - receive: {from: invoices, expect: [after]}
