title: "Specimen: a SIGSEGV that was sent, and so has no address"
steps:
  - load: faults
  - call: send_self
    args: [11]
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: unknown
