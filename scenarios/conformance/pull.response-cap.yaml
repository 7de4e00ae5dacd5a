name: pull.response-cap
description: A Pull returns at most 1,000 messages and 10 MB, regardless of max_messages.
level: must
source: cloud.google.com/pubsub/quotas
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
  scans: {topic: images, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [{name: first, count: 600}]}
  - publish: {topic: orders, messages: [{name: second, count: 600}]}
  - receive:
      from: invoices
      expect: [first, second]
      reply: ack
      request: {maxMessages: 5000}
      response: {receivedMessages: {$at_most: 1000}}
  - publish: {topic: images, messages: [{name: a, size: 2.7MB}]}
  - publish: {topic: images, messages: [{name: b, size: 2.7MB}]}
  - publish: {topic: images, messages: [{name: c, size: 2.7MB}]}
  - publish: {topic: images, messages: [{name: d, size: 2.7MB}]}
  - receive:
      from: scans
      expect: [a, b, c, d]
      reply: ack
      response: {receivedMessages: {$at_most: 3}}
      within: 30s
