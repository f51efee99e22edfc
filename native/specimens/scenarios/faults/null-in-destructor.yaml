title: "Specimen: NULL in a static destructor"
steps:
  - load: cxx
  - call: crash_in_static_destructor
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: "specimen::Table<long>::first"
    phase: exit
