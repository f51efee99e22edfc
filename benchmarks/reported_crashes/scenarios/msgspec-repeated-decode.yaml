title: Decoding many timestamps that have no time zone
issue: https://github.com/jcrist/msgspec/issues/408
crashed_with: [msgspec==0.15.0]
steps:
  - python: |
      from datetime import datetime
      import msgspec
      decoder = msgspec.json.Decoder(datetime)
      for _ in range(200_000):
          decoder.decode(b'"2021-03-04T05:06:07"')
