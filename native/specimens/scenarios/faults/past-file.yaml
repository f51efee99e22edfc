title: "Specimen: a read past the end of a mapped file"
steps:
  - load: faults
  - call: read_past_file
expect:
  - outcome: crash
    signal: SIGBUS
    cause: bus-error
    symbol: read_past_file
