# The number of messages in progress is limited both by flow control, which the target enforces, and
# by the number of handlers.
description: Flow control and concurrency each limit the number of messages in progress.

publishers:
  jobs: {topic: jobs, rate: 200/s, count: 20}

subscriptions:
  narrow:
    topic: jobs
    work: 200ms
    flow_control: {max_messages: 3}
    thresholds: [peak_in_progress = 3]
  wide:
    topic: jobs
    work: 200ms
    flow_control: {max_messages: 1000}
    concurrency: 10
    thresholds: [peak_in_progress = 10]
