title: Putting image data with a dirty rectangle
issue: https://github.com/Brooooooklyn/canvas/issues/973
crashed_with: ["npm:@napi-rs/canvas@0.1.65"]
steps:
  - node: |
      const { createCanvas } = require("@napi-rs/canvas");
      const context = createCanvas(64, 64).getContext("2d");
      const pixels = context.getImageData(0, 0, 16, 16);
      context.putImageData(pixels, 0, 0, 0, 0, 64, 64);
