title: "Specimen: a library for another CPU"
steps:
  - python: |
      import sys
      code = bytearray(open(libraries["faults"], "rb").read())
      # The header's CPU field, switched between x86-64 and arm64.
      place, flip = (4, 7 ^ 12) if sys.platform == "darwin" else (18, 62 ^ 183)
      code[place] ^= flip
      with open("libforeign.so", "wb") as file:
          file.write(code)
  - load: ${scratch}/libforeign.so
expect:
  - outcome: load-error
    cause: wrong-architecture
