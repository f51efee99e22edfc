title: "Specimen: a call into a library that has been unloaded"
steps:
  - load: faults
  - call: address_of_add
    as: address
  - unload: faults
  - python: ffi.cast("int (*)(int, int)", address)(1, 2)
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: unloaded-code
    symbol: add
    module: libfaults
