name: orders
duration: 2s
seed: 7
publishers:
  checkout:
    topic: orders
    rate: 1100/s
    message: {size: 200B, ordering_keys: 20, attributes: {tier: [gold, tin]}}
subscriptions:
  shipping:
    topic: orders
    ordering: true
    clients: 2
    work: 1ms
    flow_control: {max_messages: 20}
    thresholds: [latency.p99 < 5s]
  billing:
    topic: orders
    delivery: pull
    filter: attributes.tier = "gold"
    retry: {min_backoff: 100ms, max_backoff: 200ms}
    dead_letter: {max_attempts: 5}
    faults: [poison: {share: 1%}]
  audit: {topic: orders, exactly_once: true}
