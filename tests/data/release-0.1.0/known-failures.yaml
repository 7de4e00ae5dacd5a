# Known failures, for --known-failures. An entry is a case id, or SCENARIO/CHECK.
# One under `expected` may fail, warn or be unsupported, and fails the job once it passes.
# One under `flaky` may go either way.
format: 1
target: 127.0.0.1:18102
expected:
- orders/exactly-once
- orders/filter
- orders/integrity
flaky: []
