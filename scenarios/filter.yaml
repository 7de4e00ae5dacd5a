# Every message that matches the filter must be delivered, and no other message may be.
description: A subscription with a filter receives only the matching messages.
duration: 3s

publishers:
  shop:
    topic: orders
    message:
      attributes: {type: [created, paid, refunded], region: [eu-west, eu-north, us-east]}

subscriptions:
  european-payments:
    topic: orders
    filter: attributes.type = "paid" AND hasPrefix(attributes.region, "eu-")
