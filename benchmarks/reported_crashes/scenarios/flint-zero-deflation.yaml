title: Deflating the zero polynomial
issue: https://github.com/flintlib/python-flint/pull/89
crashed_with: [python-flint==0.4.2]
steps:
  - python: |
      from flint import fmpz_poly
      fmpz_poly().deflation()
