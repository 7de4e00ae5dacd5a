# Large messages reach the size limits of responses, flow-control windows and buffers, which small
# messages do not.
description: A burst of 500 kB messages, with normal traffic during and after it.
duration: 5s

publishers:
  burst:
    topic: mixed
    rate: 1000/s
    count: 100
    message: {size: 500kB}
  steady:
    topic: mixed
    rate: 200/s

subscriptions:
  reader:
    topic: mixed
    thresholds: [unique = 1100]
