name: load.ordered-keys
description: With many ordering keys and competing consumers, each key is delivered in order.
publishers:
  checkout: {topic: orders, rate: 200/s, count: 1000, message: {size: 200B, ordering_keys: 20}}
subscriptions:
  invoices: {topic: orders, delivery: streaming-pull, clients: 2, ordering: true}
