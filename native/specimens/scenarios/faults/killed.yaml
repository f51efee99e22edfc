title: "Specimen: SIGKILL, which leaves no record"
steps:
  - load: faults
  - call: send_self
    args: [9]
expect:
  - outcome: crash
    signal: SIGKILL
    cause: killed
