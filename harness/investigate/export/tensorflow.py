"""The built-in binding's tensor steps as plain C calls, for the C exporter."""

from typing import Any

from harness.bindings import tensorflow as binding
from harness.spec.declarations import declare

Action = dict[str, Any]


def as_c_steps(action: Action) -> list[Action] | None:
    """None for a step that C cannot express, or whose values only a run can tell."""
    function, given = action["function"], action["arguments"]
    result: Action = {key: action[key] for key in ("as", "returns") if key in action}
    if result.get("returns") not in (None, ("not", None)):
        del result["returns"]  # a value's check is not carried over, only a pointer's

    def call(name: str, *arguments: Any, **more: Any) -> Action:
        return {"kind": "call", "library": action["library"], "function": name, "args": list(arguments), **more}

    if not action["built_in"] or ("value" in given and "('name'," in repr(given)):
        return None
    if function == "version":
        return [call("TF_Version", **result)]
    if function in ("delete", "read"):
        return [call("TF_DeleteTensor" if function == "delete" else "TF_TensorData", given["tensor"])]
    if function not in ("tensor", "float_tensor", "string_tensor", "buffer_tensor"):
        return None

    ffi, copies = declare(binding.DECLARE).ffi, given.get("copies", 1)
    codes = ffi.typeof("TF_DataType").relements
    name, ctype = binding.DTYPES[given.get("dtype", "float32")]
    dims, items = binding._flattened(given["value"])
    size, result = len(items) * ffi.sizeof(ctype), {"as": "tensor~"} | result
    data = call("TF_TensorData", ("name", result["as"]), **{"as": "data~"})
    if function == "buffer_tensor":
        dims, skew = given.get("shape", dims), int(not given.get("aligned", True))
        memory = {"kind": "new", "type": f"{ctype}[]", "value": items, "guard": False, "skew": skew, "as": "buffer~"}
        return [
            memory,
            call(
                "TF_NewTensor", codes[name], dims, len(dims), ("name", "buffer~"), size, ("c", "keep"), None, **result
            ),
        ]
    if function != "string_tensor":
        fill = {"kind": "copy", "into": "data~", "type": ctype, "value": items}
        return [call("TF_AllocateTensor", codes[name], dims, len(dims), size, **result), data, fill]

    dims, slot = dims if copies == 1 else [copies, *dims], given.get("slot_size", binding.TSTRING_SIZE)
    body = []
    for number, text in enumerate(items):
        place = ("c", f"((char *){{data~}} + (index * {len(items)} + {number}) * {slot})")
        length = len(text.encode()) if isinstance(text, str) else None
        if length is None:
            return None
        body += [call("TF_StringInit", place), call("TF_StringCopy", place, text, length)]
    allocate = call("TF_AllocateTensor", codes["TF_STRING"], dims, len(dims), slot * len(items) * copies, **result)
    return [allocate, data, {"kind": "each", "count": copies, "body": body}]
