name: topic.list-paging
description: >-
  Following the page tokens lists every topic of the project, and no page exceeds page_size.
level: must
source: ListTopics
topics: {first: {}, second: {}, third: {}, fourth: {}, fifth: {}}
steps:
  # The `call` step follows the page tokens, and fails if a page exceeds `pageSize`.
  - call:
      method: ListTopics
      request: {project: $project, pageSize: 4}
      response:
        topics:
          $contains: [{name: $first}, {name: $second}, {name: $third}, {name: $fourth}, {name: $fifth}]
