name: publish.empty
description: A Publish request must contain a message, and a message must have data or an attribute.
level: must
source: PubsubMessage, PublishRequest.messages
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [{name: tagged, data: "", attributes: {kind: ping}}]}
  - receive: {from: invoices, expect: [tagged], fields: {tagged: {attributes: {kind: ping}}}}
  - publish:
      topic: orders
      messages: [{name: blank, data: ""}]
      status: preferably INVALID_ARGUMENT
  - publish: {topic: orders, messages: [], status: preferably INVALID_ARGUMENT}
