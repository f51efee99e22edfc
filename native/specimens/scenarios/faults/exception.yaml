title: "Specimen: a C++ exception that nothing catches"
steps:
  - load: cxx
  - call: throw_uncaught
expect:
  - outcome: crash
    signal: SIGABRT
    cause: uncaught-exception
    symbol: "specimen::parse"
