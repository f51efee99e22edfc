title: "Specimen: abort, with no message"
steps:
  - load: faults
  - call: plain_abort
expect:
  - outcome: crash
    signal: SIGABRT
    cause: abort
    symbol: plain_abort
