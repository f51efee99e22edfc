title: "Specimen: a string without its NUL"
steps:
  - load: graph
  - new: char[4]
    value: ckpt
    guard: true
    as: path
  - call: graph_save
    args: [$path, 4]
    returns: 4
expect:
  - when: {environment: broken}
    outcome: crash
    signal: [SIGSEGV, SIGBUS]
    cause: bad-address
    symbol: graph_save
