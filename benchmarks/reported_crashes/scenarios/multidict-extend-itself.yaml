title: A table grows while it iterates over itself
issue: https://github.com/aio-libs/multidict/issues/1398
crashed_with: [multidict==6.7.1]
steps:
  - python: |
      import multidict
      headers = multidict.MultiDict(a=1, b=2, c=3, d=4, e=5, f=6, g=7)
      headers.extend(headers)
