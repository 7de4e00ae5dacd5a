name: ack.extend
description: >-
  A modified ack deadline is measured from the ModifyAckDeadline call and replaces the previous
  deadline.
level: should
source: ModifyAckDeadlineRequest, cloud.google.com/pubsub/docs/lease-management
subscriptions:
  shortened: {topic: orders, delivery: pull, ack_deadline: 10m}
  lengthened: {topic: orders, delivery: pull, ack_deadline: 10s}
steps:
  - publish: {topic: orders, messages: [a]}
  - receive: {from: shortened, expect: [a]}
  - receive: {from: lengthened, expect: [a]}
  - mark: extended
  - extend: {from: lengthened, messages: [a], to: 25s}
  - extend: {from: shortened, messages: [a], to: 10s}
  - receive: {from: shortened, expect: [a], not_before: 7s, since: extended, within: 20s}
  - receive: {from: lengthened, expect: [a], not_before: 20s, since: extended, within: 25s}
