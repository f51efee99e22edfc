title: A Parquet file is read in batches of no rows
issue: https://github.com/apache/arrow/issues/46811
crashed_with: [pyarrow==20.0.0]
steps:
  - python: |
      from pyarrow import parquet, table
      parquet.write_table(table({}), "empty.parquet")
  - python: next(parquet.ParquetFile("empty.parquet").iter_batches(batch_size=0), None)
    raises: ValueError
expect:
  - when: {arch: x86_64, versions: {pyarrow: "<21"}}
    outcome: crash
    signal: SIGFPE
    cause: arithmetic
