# Every HTTP status other than a success is a nack, including 4xx statuses.
description: A push request is retried until the endpoint returns a success status.

publishers:
  hooks: {topic: events, count: 1}

subscriptions:
  flaky:
    topic: events
    delivery: push
    faults:
      - status: {codes: [500, 503, 429, 400, 204]}
    thresholds: [deliveries = 5]
