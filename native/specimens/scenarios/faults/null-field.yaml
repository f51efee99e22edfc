title: "Specimen: a field of NULL, in a static function"
steps:
  - load: faults
  - call: read_null_field
expect:
  - outcome: crash
    signal: SIGSEGV
    cause: null-dereference
    symbol: field_of
