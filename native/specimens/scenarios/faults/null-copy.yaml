title: "Specimen: memcpy to NULL, where the caller is to blame"
steps:
  - load: faults
  - call: copy_to_null
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: copy_to_null
