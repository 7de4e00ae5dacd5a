name: topic.create-get
description: CreateTopic and GetTopic return the name and labels with which the topic was created.
level: must
source: CreateTopic, Topic.labels
steps:
  - call:
      method: CreateTopic
      request: {name: $topics/orders, labels: {team: sales}}
      response: {name: $topics/orders, labels: {team: sales}}
  - call:
      method: GetTopic
      request: {topic: $topics/orders}
      response: {name: $topics/orders, labels: {team: sales}}
