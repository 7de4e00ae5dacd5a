name: push.dead-letter
description: Failed pushes count as delivery attempts and lead to dead-lettering.
level: should
source: cloud.google.com/pubsub/docs/push, DeadLetterPolicy
subscriptions:
  hook: {topic: orders, delivery: push, ack_deadline: 10s, dead_letter: {max_attempts: 5}}
steps:
  - publish: {topic: orders, messages: [a]}
  # The count is approximate, so 4 to 7 attempts are accepted.
  - receive: {from: hook, expect: [a, a, a, a], reply: 500, within: 35s}
  - receive:
      from: hook.dead_letters
      expect: [a]
      meanwhile: {from: hook, reply: 500, at_most: 3}
      within: 20s
