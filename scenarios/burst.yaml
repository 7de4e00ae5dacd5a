# For 2 s, the publisher sends twice what the handlers can process. That leaves a backlog of 5,000
# messages, which the handlers clear in about 2.2 s if the target keeps them busy. Give several
# targets to see which recovers first.
description: Measures how long the backlog of a burst takes to clear.
warmup: 1s

publishers:
  source:
    topic: events
    stages:
      - {name: before, to: 200/s, hold: 3s}
      - {name: burst, to: 5000/s, hold: 2s}
      - {name: after, to: 200/s, hold: 5s}

subscriptions:
  worker:
    topic: events
    work: 10ms
    concurrency: 25
