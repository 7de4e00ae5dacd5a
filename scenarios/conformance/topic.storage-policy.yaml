name: topic.storage-policy
description: A topic's message storage policy is returned, and can be updated.
level: must
source: Topic.message_storage_policy, UpdateTopicRequest.update_mask
steps:
  - call:
      method: CreateTopic
      request:
        name: $topics/orders
        messageStoragePolicy: {allowedPersistenceRegions: [us-central1, us-east1]}
  - call:
      method: GetTopic
      request: {topic: $topics/orders}
      response: {messageStoragePolicy: {allowedPersistenceRegions: [us-central1, us-east1]}}
  - call:
      method: UpdateTopic
      request:
        topic:
          name: $topics/orders
          messageStoragePolicy: &policy
            allowedPersistenceRegions: [europe-west1]
            enforceInTransit: true
        updateMask: messageStoragePolicy
  - call:
      method: GetTopic
      request: {topic: $topics/orders}
      response: {messageStoragePolicy: *policy}
