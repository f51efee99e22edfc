title: "Specimen: a write to a string constant"
steps:
  - load: faults
  - call: write_read_only
expect:
  - outcome: crash
    signal: [SIGSEGV, SIGBUS]
    cause: bad-address
    symbol: write_read_only
