# A target that ignores lease extensions redelivers every message at the ack deadline, so each
# message is handled twice.
description: Lease extensions prevent redelivery when handler time exceeds the ack deadline.

publishers:
  videos: {topic: uploads, rate: 50/s, count: 50}

subscriptions:
  transcoder:
    topic: uploads
    ack_deadline: 10s
    work: 13s
    extend_leases: 1h
    thresholds: [redelivery_share < 10%]
