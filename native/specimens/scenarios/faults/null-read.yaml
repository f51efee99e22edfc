title: "Specimen: a read through NULL"
steps:
  - load: faults
  - call: read_null
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: read_null
    module: libfaults
    step: 2
