name: load.redelivery
description: >-
  Under load, every nacked message is redelivered and every poison message is dead-lettered.
publishers:
  checkout: {topic: orders, rate: 200/s, count: 1000, message: {size: 200B}}
subscriptions:
  invoices:
    topic: orders
    delivery: pull
    clients: 2
    dead_letter: {max_attempts: 5}
    faults:
      - nack: {share: 10%}
      - poison: {share: 2%}
