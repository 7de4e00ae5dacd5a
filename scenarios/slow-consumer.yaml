# The publisher sends 100 messages per second, and the consumer handles 50. In the plots, the
# backlog grows until publishing ends and then drains. The age of the oldest unacked message also
# rises and falls.
description: A slow consumer builds a backlog and then drains it.
duration: 4s

publishers:
  sensors: {topic: readings, rate: 100/s}

subscriptions:
  archive:
    topic: readings
    work: 100ms
    concurrency: 5
    thresholds: [peak_backlog >= 150, oldest_unacked >= 3s]
