name: publish.rejected-batch
description: >-
  If a Publish request is rejected for one invalid message, none of its messages is delivered.
level: should
source: Publish, PublishResponse.message_ids
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [valid, {name: blank, data: ""}], status: refused}
  - publish: {topic: orders, messages: [later]}
  - receive: {from: invoices, expect: [later], reply: ack, linger: 2s}
