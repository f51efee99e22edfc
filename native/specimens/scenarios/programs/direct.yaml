title: "Specimen: a program that crashes"
steps:
  - run: [../../build/program, "${library:faults}", read_null_field]
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: field_of
