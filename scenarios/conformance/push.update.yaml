name: push.update
description: UpdateSubscription can set a push config, and pubsub_wrapper selects the JSON envelope.
level: must
source: UpdateSubscription, PushConfig.pubsub_wrapper
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription:
          name: $invoices
          pushConfig: {pushEndpoint: $invoices.push_url, pubsubWrapper: {}}
        updateMask: pushConfig
      response: {pushConfig: {pushEndpoint: $invoices.push_url}}
  - publish: {topic: orders, messages: [a]}
  - receive:
      from: invoices.push
      expect: [a]
      reply: ack
      within: 30s
      fields: {a: {body: {subscription: $invoices, message: {data: YQ==}}}}
