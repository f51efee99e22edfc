title: "Specimen: __builtin_trap"
steps:
  - load: faults
  - call: trap
expect:
  - outcome: crash
    signal: [SIGILL, SIGTRAP]
    cause: trap
    symbol: trap
