title: "Specimen: a call through a NULL function pointer"
steps:
  - load: faults
  - call: call_null
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: call_null
