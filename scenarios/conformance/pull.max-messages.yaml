name: pull.max-messages
description: A Pull never returns more than max_messages messages.
level: must
source: PullRequest.max_messages
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [{name: m, count: 20}]}
  - receive:
      from: invoices
      expect: [m]
      reply: ack
      request: {maxMessages: 3}
      response: {receivedMessages: {$at_most: 3}}
