title: "Specimen: a function that no library defines"
steps:
  - load: ../../build/libneeds-symbol.so
expect:
  - outcome: load-error
    cause: missing-symbol
    symbol: [absent_function, _absent_function]
