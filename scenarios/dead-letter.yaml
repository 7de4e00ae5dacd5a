# A poison message is nacked on every delivery. It must be forwarded to the dead-letter topic, and
# no other message may be.
description: Poison messages are dead-lettered after five delivery attempts.

publishers:
  uploads: {topic: files, count: 2000}

subscriptions:
  converter:
    topic: files
    dead_letter: {max_attempts: 5}
    faults:
      - poison: {share: 1%}
