name: push.default-version
description: >-
  A push subscription that was created without the attribute x-goog-version is returned with the
  version v1.
level: should
source: PushConfig.attributes
subscriptions:
  hook: {topic: orders, delivery: push}
steps:
  - call:
      method: GetSubscription
      request: {subscription: $hook}
      response: {pushConfig: {attributes: {x-goog-version: v1}}}
