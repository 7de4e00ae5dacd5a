# Each message of a subscription goes to one of its clients. A second subscription receives its own
# copy of every message.
description: Three competing consumers divide 30 messages, and a second subscription receives all 30.

publishers:
  tasks: {topic: tasks, rate: 100/s, count: 30}

subscriptions:
  workers:
    topic: tasks
    clients: 3
    work: 100ms
    flow_control: {max_messages: 2}
    thresholds: [unique = 30, peak_in_progress <= 2]
  audit:
    topic: tasks
    thresholds: [unique = 30]
