title: A buffer shorter than its shape gives NULL, and the caller checks
tags: [buffers]
steps:
  - load: tensorflow
  - tensorflow.buffer_tensor: {value: [1, 2], shape: [2, 3]}
    returns: null
  - tensorflow.released:
    returns: [8]
