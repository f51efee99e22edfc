title: "Specimen: a block is freed twice"
steps:
  - load: faults
  - call: free_twice
expect:
  - outcome: crash
    signal: [SIGABRT, SIGTRAP]
    cause: heap-corruption
    symbol: free_twice
