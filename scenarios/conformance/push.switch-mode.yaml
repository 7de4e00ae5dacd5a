name: push.switch-mode
description: >-
  ModifyPushConfig switches a subscription from pull to push and back without message loss.
level: must
source: ModifyPushConfig
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - call:
      method: ModifyPushConfig
      request: {subscription: $invoices, pushConfig: {pushEndpoint: $invoices.push_url}}
  - receive: {from: invoices.push, expect: [a], reply: ack, within: 20s}
  - call: {method: ModifyPushConfig, request: {subscription: $invoices, pushConfig: {}}}
  - publish: {topic: orders, messages: [b]}
  # Pushes may continue until the change has propagated.
  - receive:
      from: invoices
      expect: [b]
      meanwhile: {from: invoices.push, reply: nack}
      within: 30s
