title: "Specimen: a lock is taken twice"
timeout: 1
steps:
  - load: faults
  - call: deadlock
expect:
  - outcome: hang
    symbol: deadlock
    step: 2
