name: stream.keepalive
description: >-
  On a stream with protocol version 1, an empty request receives a response within 15 seconds.
level: should
source: the Go and Node.js clients, Java client issue 14348
subscriptions:
  invoices: {topic: orders}
steps:
  - open: {stream: worker, from: invoices, request: {protocolVersion: 1}}
  # Discards any initial response, so that it is not mistaken for the keepalive response.
  - quiet: {from: worker, for: 3s}
  - send: {stream: worker, request: {}}
  - receive: {from: worker, response: {}, within: 15s}
