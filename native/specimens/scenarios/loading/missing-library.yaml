title: "Specimen: a dependency is not there"
steps:
  - load: ../../build/libneeds-library.so
expect:
  - outcome: load-error
    cause: missing-library
    module: libabsent
