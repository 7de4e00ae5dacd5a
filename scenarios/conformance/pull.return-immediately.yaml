name: pull.return-immediately
description: >-
  With return_immediately, a Pull on an empty subscription returns OK and no messages without
  blocking.
level: must
source: PullRequest.return_immediately
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call:
      method: Pull
      request: {subscription: $invoices, maxMessages: 1, returnImmediately: true}
      response: {receivedMessages: $absent}
      # A busy target may time out once; one that blocks times out on every attempt.
      within: 900ms
      repeat_for: 20s
  # Control: Pull must return a message when one is available.
  - publish: {topic: orders, messages: [a]}
  - receive: {from: invoices, expect: [a]}
