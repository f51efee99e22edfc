title: "Specimen: the heap and the stack are wrecked before the fault"
steps:
  - load: faults
  - call: wreck_heap_and_stack
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: wreck_heap_and_stack
