title: "Specimen: a read of unmapped memory"
steps:
  - load: faults
  - call: read_wild
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: bad-address
    symbol: read_wild
