title: "The control: a float tensor first, then the string tensor"
tags: [strings]
steps:
  - load: tensorflow
  - tensorflow.float_tensor: {value: [[1.5, 2], [3, 4]]}
    as: numbers
  - tensorflow.string_tensor: {value: hello}
    as: text
  - tensorflow.read: $numbers
    returns: [[1.5, 2], [3, 4]]
  - tensorflow.read: $text
    returns: hello
  - tensorflow.delete: $text
  - tensorflow.delete: $numbers
