title: "Specimen: an imitation of a second OpenMP runtime"
steps:
  - load: faults
  - call: start_second_runtime
expect:
  - outcome: crash
    signal: SIGABRT
    cause: duplicate-runtime
