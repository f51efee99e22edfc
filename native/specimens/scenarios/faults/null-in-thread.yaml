title: "Specimen: NULL in a second thread"
steps:
  - load: faults
  - call: crash_in_thread
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: read_null
