title: "Specimen: a trap while walking a restored graph"
steps:
  - load: graph
  - call: graph_restore
    args: [3]
    as: graph
  - call: graph_walk
    args: [$graph]
    returns: 3
expect:
  - when: {environment: broken}
    outcome: crash
    signal: [SIGILL, SIGTRAP]
    cause: trap
    symbol: next_operation
