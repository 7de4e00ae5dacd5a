name: subscription.unknown-errors
description: >-
  Updating, deleting, seeking or setting the push config of an unknown subscription returns
  NOT_FOUND.
level: must
source: cloud.google.com/pubsub/docs/error-codes
steps:
  - call:
      method: UpdateSubscription
      request:
        subscription: {name: $subscriptions/missing, ackDeadlineSeconds: 60}
        updateMask: ackDeadlineSeconds
      status: NOT_FOUND
  - call:
      method: DeleteSubscription
      request: {subscription: $subscriptions/missing}
      status: NOT_FOUND
  - call:
      method: ModifyPushConfig
      request: {subscription: $subscriptions/missing, pushConfig: {}}
      status: NOT_FOUND
  - call:
      method: Seek
      request: {subscription: $subscriptions/missing, time: $now}
      status: NOT_FOUND
