name: subscription.one-delivery-type
description: A subscription with both a push config and a BigQuery config is rejected.
level: must
source: Subscription
topics: {orders: {}}
steps:
  - call:
      method: CreateSubscription
      request:
        name: $subscriptions/hook
        topic: $orders
        pushConfig: {pushEndpoint: $subscriptions/hook.push_url}
        bigqueryConfig: {table: $project.id.dataset.table}
      status: refused
