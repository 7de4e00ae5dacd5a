name: subscription.detach
description: >-
  A detached subscription reports that it is detached, and Pull and StreamingPull return
  FAILED_PRECONDITION.
level: must
source: DetachSubscription
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 2m}
steps:
  - publish: {topic: orders, messages: [a]}
  - call: {method: DetachSubscription, request: {subscription: $invoices}}
  - call: {method: GetSubscription, request: {subscription: $invoices}, response: {detached: true}}
  - receive: {from: invoices, status: FAILED_PRECONDITION}
  - open: {stream: worker, from: invoices}
  - receive: {from: worker, status: FAILED_PRECONDITION}
