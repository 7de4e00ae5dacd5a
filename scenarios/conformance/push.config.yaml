name: push.config
description: GetSubscription returns the push config, as it was created and after ModifyPushConfig.
level: must
source: Subscription.push_config, ModifyPushConfig
topics: {orders: {}}
steps:
  # Google Cloud Pub/Sub would need this service account to exist.
  - skip_on: gcp
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/hook
        topic: $orders
        pushConfig: &created
          pushEndpoint: $subscriptions/hook.push_url
          attributes: {x-goog-version: v1}
          oidcToken: {serviceAccountEmail: pusher@example.com, audience: billing}
          noWrapper: {writeMetadata: true}
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/hook}
      response: {pushConfig: *created}
  - call: {method: ModifyPushConfig, request: {subscription: $subscriptions/hook, pushConfig: {}}}
  - call:
      method: GetSubscription
      request: {subscription: $subscriptions/hook}
      response: {pushConfig: {pushEndpoint: $absent}}
