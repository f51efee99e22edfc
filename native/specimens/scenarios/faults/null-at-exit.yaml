title: "Specimen: NULL in an exit handler"
steps:
  - load: faults
  - call: crash_at_exit
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: read_null
    phase: exit
