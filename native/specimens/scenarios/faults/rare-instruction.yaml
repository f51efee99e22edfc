title: "Specimen: an instruction that the CPU lacks"
steps:
  - load: faults
  - call: rare_instruction
expect:
  - when: {arch: x86_64}
    outcome: crash
    signal: SIGILL
    cause: unsupported-instruction
    symbol: rare_instruction
  - outcome: crash
    signal: SIGILL
    cause: unsupported-instruction
    flaky: true
    reason: some arm64 CPUs have SVE
