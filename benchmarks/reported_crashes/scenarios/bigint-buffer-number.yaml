title: A number in place of a BigInt
issue: https://github.com/no2chem/bigint-buffer/issues/22
crashed_with: ["npm:bigint-buffer@1.1.5"]
steps:
  - node: |
      const { toBufferBE } = require("bigint-buffer");
      toBufferBE(7, 8);
