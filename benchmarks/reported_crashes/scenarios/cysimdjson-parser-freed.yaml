title: Reading a document that has outlived its parser
issue: https://github.com/TeskaLabs/cysimdjson/issues/50
crashed_with: [cysimdjson==23.8]
steps:
  - python: |
      import cysimdjson
      parser = cysimdjson.JSONParser()
      document = parser.parse(b'{"size": 3}')
      del parser
      document["size"]
