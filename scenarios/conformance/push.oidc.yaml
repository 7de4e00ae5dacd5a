name: push.oidc
description: >-
  With oidc_token, a push carries an RS256 bearer token for the service account, whose audience
  defaults to the endpoint.
level: must
source: PushConfig.OidcToken, cloud.google.com/pubsub/docs/authenticate-push-subscriptions
topics: {orders: {}}
steps:
  # Google Cloud Pub/Sub would need this service account to exist.
  - skip_on: gcp
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/named
        topic: $orders
        ackDeadlineSeconds: 60
        pushConfig:
          pushEndpoint: $subscriptions/named.push_url
          oidcToken: {serviceAccountEmail: pusher@example.com, audience: billing}
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/unnamed
        topic: $orders
        ackDeadlineSeconds: 60
        pushConfig:
          pushEndpoint: $subscriptions/unnamed.push_url
          oidcToken: {serviceAccountEmail: pusher@example.com}
  - publish: {topic: orders, messages: [a]}
  - receive:
      from: $subscriptions/named.push
      expect: [a]
      reply: ack
      fields:
        a: {token: {header: {alg: RS256}, claims: {email: pusher@example.com, aud: billing}}}
  - receive:
      from: $subscriptions/unnamed.push
      expect: [a]
      reply: ack
      fields:
        a: {token: {claims: {aud: $subscriptions/unnamed.push_url}}}
