title: "Specimen: an integer division by zero, which arm64 allows"
steps:
  - load: faults
  - call: divide_by_zero
expect:
  - when: {arch: x86_64}
    outcome: crash
    signal: SIGFPE
    cause: arithmetic
    symbol: divide_by_zero
