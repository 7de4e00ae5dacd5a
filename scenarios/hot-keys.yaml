# The messages of an ordering key are handled sequentially, so 30 ms of handler time limits a key to
# 33 messages per second. Three keys receive 50 per second each and build a backlog. The result
# lists them, and the median shows that the other keys are not delayed.
description: Three hot ordering keys build a backlog without delaying the other keys.
duration: 4s

publishers:
  tenants:
    topic: events
    rate: 500/s
    message:
      ordering_keys: {count: 100, hot: {keys: 3, share: 30%}}

subscriptions:
  indexer:
    topic: events
    ordering: true
    work: 30ms
    thresholds: [done.max > 1s]
