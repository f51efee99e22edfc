# Crashes that users found in released Python packages. Each column pair has the last release with the bug, and
# the first without it. The wheels are for Python 3.11; what is expected was seen on Linux x86-64.
environments:
  numpy-2.2.0: {packages: [numpy==2.2.0], only: numpy-*, python: &python 3.11}
  numpy-2.2.1: {packages: [numpy==2.2.1], only: numpy-*, python: *python}
  shapely-1.8.5: {packages: [shapely==1.8.5, duckdb==0.6.0, numpy==1.23.5], only: shapely-*, python: *python}
  shapely-2.0.0: {packages: [shapely==2.0.0, duckdb==0.6.0, numpy==1.23.5], only: shapely-*, python: *python}
  duckdb-0.10.2: {packages: [duckdb==0.10.2, fsspec==2024.3.1], only: duckdb-*, python: *python}
  duckdb-0.10.3: {packages: [duckdb==0.10.3, fsspec==2024.3.1], only: duckdb-*, python: *python}
  pyarrow-20: {packages: [pyarrow==20.0.0], only: pyarrow-*, python: *python}
  pyarrow-21: {packages: [pyarrow==21.0.0], only: pyarrow-*, python: *python}
