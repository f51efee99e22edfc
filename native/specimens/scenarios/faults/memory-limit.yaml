title: "Specimen: more memory than the scenario allows"
memory: 100M
steps:
  - load: faults
  - call: eat_memory
expect:
  - outcome: crash
    cause: out-of-memory
    symbol: eat_memory
