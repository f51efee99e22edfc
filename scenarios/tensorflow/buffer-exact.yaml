title: A tensor over an aligned buffer holds it until it is deleted
tags: [buffers]
steps:
  - load: tensorflow
  - tensorflow.buffer_tensor: {value: [[1, 2, 3], [4, 5, 6]]}
    as: tensor
  - tensorflow.read: $tensor
    returns: [[1, 2, 3], [4, 5, 6]]
  - tensorflow.released:
    returns: []
  - tensorflow.delete: $tensor
  - tensorflow.released:
    returns: [24]
