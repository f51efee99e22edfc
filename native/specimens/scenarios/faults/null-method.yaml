title: "Specimen: NULL in a C++ template method"
steps:
  - load: cxx
  - call: null_in_method
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: "specimen::Table<int>::first"
