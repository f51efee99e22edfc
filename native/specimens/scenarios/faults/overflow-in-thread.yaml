title: "Specimen: recursion without end, in a second thread"
steps:
  - load: faults
  - call: overflow_in_thread
expect:
  - when: {os: linux}
    outcome: crash
    signal: SIGSEGV
    cause: stack-overflow
    symbol: recurse
  - outcome: crash
    reason: on macOS only the main thread has a stack for the recorder
