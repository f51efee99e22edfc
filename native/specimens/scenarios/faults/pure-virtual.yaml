title: "Specimen: a pure virtual method is called"
steps:
  - load: cxx
  - call: call_pure_virtual
expect:
  - outcome: crash
    signal: SIGABRT
    cause: abort
    symbol: "specimen::Base::describe"
