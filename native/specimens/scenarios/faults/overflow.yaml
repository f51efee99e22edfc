title: "Specimen: recursion without end"
steps:
  - load: faults
  - call: recurse
    args: [0]
expect:
  - outcome: crash
    signal: [SIGSEGV, SIGBUS]
    cause: stack-overflow
    symbol: recurse
