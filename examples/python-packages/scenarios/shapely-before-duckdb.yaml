title: shapely is imported before duckdb
issue: https://github.com/shapely/shapely/issues/1616
crashed_with: [shapely==1.8.5, duckdb==0.6.0, numpy==1.23.5]
steps:
  - python: import shapely.geometry
  - python: import duckdb
  - python: assert duckdb.connect().execute("select 6 * 7").fetchone() == (42,)
expect:
  - when: {versions: {shapely: "<2"}}
    outcome: crash
    signal: SIGSEGV
    step: 2
    symbol: duckdb::RandomEngine::RandomEngine
