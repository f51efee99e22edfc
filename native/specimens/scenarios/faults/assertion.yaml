title: "Specimen: a failed assert"
steps:
  - load: faults
  - call: fail_assertion
expect:
  - outcome: crash
    signal: SIGABRT
    cause: check-failure
    symbol: fail_assertion
