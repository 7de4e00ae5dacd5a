name: topic.kms-key
description: A topic's KMS key name is returned.
level: should
source: Topic.kms_key_name
steps:
  # Google Cloud Pub/Sub would need this key to exist.
  - skip_on: gcp
  - call:
      method: CreateTopic
      request:
        name: $topics/orders
        kmsKeyName: &key $project/locations/global/keyRings/ring/cryptoKeys/key
  - call: {method: GetTopic, request: {topic: $topics/orders}, response: {kmsKeyName: *key}}
