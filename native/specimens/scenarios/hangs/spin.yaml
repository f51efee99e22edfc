title: "Specimen: a loop without end"
timeout: 1
steps:
  - load: faults
  - call: spin
expect:
  - outcome: hang
    symbol: spin
    step: 2
