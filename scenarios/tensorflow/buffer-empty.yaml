title: A tensor over a buffer of no bytes
tags: [buffers]
steps:
  - load: tensorflow
  - tensorflow.buffer_tensor: {value: [], shape: [0, 3]}
    as: tensor
  - tensorflow.shape: $tensor
    returns: [0, 3]
  - tensorflow.read: $tensor
    returns: []
  - tensorflow.delete: $tensor
  - tensorflow.released:
    returns: [0]
