name: publish.missing-topic
description: Publishing to an unknown topic returns NOT_FOUND.
level: must
source: Publish
steps:
  - publish: {topic: $topics/missing, messages: [a], status: NOT_FOUND}
