name: stream.properties
description: >-
  A stream's responses report whether the subscription has ordering and exactly-once delivery
  enabled.
level: must
source: StreamingPullResponse.subscription_properties
subscriptions:
  ordered: {topic: orders, delivery: streaming-pull, ordering: true}
  once: {topic: orders, delivery: streaming-pull, exactly_once: true}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive:
      from: ordered
      expect: [a]
      response:
        subscriptionProperties: {messageOrderingEnabled: true, exactlyOnceDeliveryEnabled: false}
  - receive:
      from: once
      expect: [a]
      response:
        subscriptionProperties: {messageOrderingEnabled: false, exactlyOnceDeliveryEnabled: true}
