title: "Specimen: a garbage pointer, for which x86 reports address 0"
steps:
  - load: faults
  - call: read_non_canonical
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: bad-address
    symbol: read_non_canonical
