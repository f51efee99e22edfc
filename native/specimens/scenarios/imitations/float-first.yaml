title: "Specimen: the control for string-first"
repeat: 20
steps:
  - load: graph
  - call: float_tensor
    returns: 4
  - call: string_tensor
    args: [hello]
    returns: 24
