title: lexsort on variable-width strings
issue: https://github.com/numpy/numpy/issues/27984
crashed_with: [numpy==2.2.0]
steps:
  - python: import numpy
  - python: |
      keys = [numpy.array(list(letters), numpy.dtypes.StringDType()) for letters in ("cab", "yyx")]
      assert list(numpy.lexsort(keys)) == [2, 1, 0]
expect:
  - when: {versions: {numpy: 2.2.0}}
    outcome: crash
    signal: SIGSEGV
    symbol: PyArray_LexSort
