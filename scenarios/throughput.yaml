# Measures the highest sustained end-to-end rate, with every message checked. The publisher pauses
# when `max_backlog` messages have not been received, so the latencies are those of a saturated
# target.
description: Measures maximum throughput with 1 KiB messages.
duration: 10s
warmup: 1s

publishers:
  flood:
    topic: firehose
    rate: max
    max_backlog: 4000
    message: {size: 1KiB}
    batch: {max_messages: 1000, max_bytes: 2MB}

subscriptions:
  sink:
    topic: firehose
    flow_control: {max_messages: 10000, max_bytes: 100MiB}
