title: "Specimen: a size is asked for before initialisation"
repeat: 20
steps:
  - load: graph
  - call: string_tensor
    args: [hello]
    returns: 24
  - call: float_tensor
    returns: 4
expect:
  - when: {environment: broken}
    outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: byte_size
    flaky: true
    reason: 9 runs in 10, and never after another call
