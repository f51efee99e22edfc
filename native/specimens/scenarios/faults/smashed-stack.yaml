title: "Specimen: a local buffer is overrun"
steps:
  - load: faults
  - call: smash_stack
expect:
  - outcome: crash
    signal: SIGABRT
    cause: stack-corruption
    symbol: smash_stack
