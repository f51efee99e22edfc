title: "Specimen: a loop with every signal blocked"
timeout: 1
steps:
  - load: faults
  - call: spin_with_signals_blocked
expect:
  - outcome: hang
    step: 2
