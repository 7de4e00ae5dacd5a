name: rest.list-paging
description: A list takes pageSize and pageToken as query parameters.
level: must
source: the google.api.http options in pubsub.proto
subscriptions:
  first: {topic: orders}
  second: {topic: orders}
  third: {topic: orders}
steps:
  # The `http` step follows the page tokens.
  - http:
      method: GET
      path: /v1/$orders/subscriptions?pageSize=2
      response: {subscriptions: [$first, $second, $third]}
