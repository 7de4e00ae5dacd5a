name: load.competing-consumers
description: With several publishers and competing consumers, no message is lost or corrupted.
publishers:
  checkout: {topic: orders, clients: 2, rate: 400/s, count: 2000, message: {size: 200B}}
subscriptions:
  invoices: {topic: orders, delivery: pull, clients: 3}
  shipping: {topic: orders, delivery: streaming-pull, clients: 3}
