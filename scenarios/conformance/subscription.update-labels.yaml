name: subscription.update-labels
description: An update of a subscription's labels replaces all of them.
level: must
source: Subscription.labels, cloud.google.com/pubsub/docs/labels
subscriptions:
  invoices: {topic: orders, api: {labels: {team: sales, tier: gold}}}
steps:
  - call:
      method: UpdateSubscription
      request: {subscription: {name: $invoices, labels: {team: support}}, updateMask: labels}
  - call:
      method: GetSubscription
      request: {subscription: $invoices}
      response: {labels: {team: support, tier: $absent}}
