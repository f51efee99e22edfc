title: "Specimen: an allocation that cannot be met"
steps:
  - load: cxx
  - call: allocate_too_much
expect:
  - outcome: crash
    signal: SIGABRT
    cause: out-of-memory
