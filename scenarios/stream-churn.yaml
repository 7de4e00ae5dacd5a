# If a launched target leaks closed streams, its CPU usage stays high during the idle period.
description: Streams on 50 topics are repeatedly closed and reopened, followed by an idle period.
duration: 5s
idle: 4s
replicas: 50

publishers:
  device: {topic: telemetry, rate: 10/s, message: {size: 200B}}

subscriptions:
  listener:
    topic: telemetry
    faults:
      - reopen: {at: 500ms, every: 500ms}
