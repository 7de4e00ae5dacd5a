name: subscription.state
description: A subscription that can receive messages has the state ACTIVE.
level: must
source: Subscription.state
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: {state: ACTIVE}}
