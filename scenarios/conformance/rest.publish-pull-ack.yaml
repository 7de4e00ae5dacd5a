name: rest.publish-pull-ack
description: >-
  Messages are published, pulled, nacked and acked by POST, with data in base64 and times in RFC
  3339.
level: must
source: the google.api.http options in pubsub.proto
subscriptions:
  invoices: {topic: orders, delivery: pull, ack_deadline: 10s}
  refunds: {topic: returns, delivery: pull, ack_deadline: 10s}
steps:
  - http:
      method: POST
      path: /v1/$orders:publish
      body: {messages: [{data: aGVsbG8=, attributes: {colour: red}}]}
      save: {id: messageIds.0}
  - http: &pull
      method: POST
      path: /v1/$invoices:pull
      body: {maxMessages: 1, returnImmediately: true}
      response:
        receivedMessages:
          - message:
              data: aGVsbG8=
              attributes: {colour: red}
              messageId: $id
              publishTime: {$between: [$now - 10m, $now + 10m]}
      repeat_for: 20s
      save: {lease: receivedMessages.0.ackId}
  - http:
      method: POST
      path: "/v1/$invoices:modifyAckDeadline"
      body: {ackIds: [$lease], ackDeadlineSeconds: 0}
  - http: *pull
  - publish: {topic: returns, messages: [a]}
  - receive: {from: refunds, expect: [a]}
  - http: {method: POST, path: "/v1/$refunds:acknowledge", body: {ackIds: [$a.ack_id]}}
  # One duplicate is permitted. An ignored ack causes a redelivery after every deadline.
  - quiet: {from: refunds, for: 25s, allow: [a], at_most: 1}
