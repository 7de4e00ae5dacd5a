name: topic.storage-policy-empty
description: A message storage policy that allows no region is rejected.
level: must
source: MessageStoragePolicy.allowed_persistence_regions
steps:
  - call:
      method: CreateTopic
      request: {name: $topics/orders, messageStoragePolicy: {enforceInTransit: true}}
      status: preferably INVALID_ARGUMENT
