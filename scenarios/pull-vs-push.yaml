# Runs each delivery mode with the same load, handler time and concurrency. `fixed-rate` measures
# latency. `saturation` measures throughput, with no handler time, so that the delivery mode is the
# limit. Add --repeat 5 for confidence intervals.
description: Compares pull, streaming pull and push under the same load.
duration: 6s
warmup: 2s

publishers:
  source:
    topic: events
    rate: 500/s
    message: {size: 1KiB}

subscriptions:
  worker:
    topic: events
    work: 1ms
    concurrency: 100

matrix:
  load:
    fixed-rate: {publishers.source.rate: 500/s}
    saturation:
      publishers.source.rate: max
      publishers.source.max_backlog: 2000
      subscriptions.worker.work: 0
  subscriptions.worker.delivery: [pull, streaming-pull, push]
