title: "Specimen: two threads crash at once"
steps:
  - load: faults
  - call: crash_in_two_threads
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: read_null
