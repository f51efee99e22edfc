"""What JavaScript lets users do to an object besides calling its methods by name."""

from dataclasses import dataclass

from crash_harness.model.api import ApiType, Role, Slot, Standing
from crash_harness.runtimes.node.hunting import helpers
from crash_harness.runtimes.node.hunting.samples import TYPED_ARRAYS, text_sample
from crash_harness.runtimes.node.hunting.writing import JsOperation


@dataclass(frozen=True)
class JsForm:
    """One way to use an object, which is @@0 in the template."""

    template: str
    weight: float = 1.0
    slots: tuple[Slot, ...] = ()
    role: Role = Role.PLAIN
    is_async: bool = False

    def operation(self, name: str, owner: str, standing: Standing = Standing.EXTRA) -> JsOperation:
        slots = (receiver_slot(owner), *self.slots)
        needs = helpers.needs_of(self.template)
        return JsOperation(
            name, slots, True, (), self.role, standing, self.weight, self.template, self.is_async, needs=needs
        )


def receiver_slot(owner: str) -> Slot:
    return Slot("this", (owner,), is_declared=True)


_CHUNK = Slot("chunk", ("Buffer", "string"))
_EVENT = Slot("event", ("string",), suggestions=tuple(map(text_sample, ("data", "error", "close", "end"))))
_DRAIN = JsForm("drain(@@0)", 2, is_async=True)
_DETACH = JsForm("void detached(@@0)", 0.2, role=Role.CLOSES)

# These stand for the methods whose names are symbols.
OF_SYMBOLS = {
    "@iterator": {"iterator": JsForm("@@0[Symbol.iterator]()", 2), "drain": _DRAIN},
    "@asyncIterator": {"asyncIterator": JsForm("@@0[Symbol.asyncIterator]()", 2), "drain": _DRAIN},
    "@dispose": {"dispose": JsForm("@@0[Symbol.dispose]()", 0.5, role=Role.CLOSES)},
    "@asyncDispose": {"asyncDispose": JsForm("@@0[Symbol.asyncDispose]()", 0.5, role=Role.CLOSES, is_async=True)},
}
OF_EVERY_OBJECT = {
    "inspect": JsForm("util.inspect(@@0, { showHidden: true, getters: true })", 0.2),
    "inspectPrototype": JsForm("util.inspect(Object.getPrototypeOf(@@0), { showHidden: true, getters: true })", 0.05),
    "structuredClone": JsForm("void structuredClone(@@0)", 0.1),
    "stringify": JsForm("JSON.stringify(@@0)", 0.1),
    "drop": JsForm("collectGarbage()", 0.1, role=Role.DROPS, is_async=True),
}
# A class that extends one of Node's is used through the methods that it inherits.
OF_BASES = {
    "EventEmitter": {"on": JsForm("@@0.on(@@*)", 0.3, (_EVENT, Slot("listener", ("function",), is_declared=True)))},
    "Stream": {
        "write": JsForm("@@0.write(@@*)", 2, (_CHUNK,)),
        "read": JsForm("@@0.read()"),
        "end": JsForm("@@0.end()", role=Role.CLOSES),
        "destroy": JsForm("@@0.destroy()", role=Role.CLOSES),
    },
}
# The package's calls return these types of JavaScript's own, which may still lead into its memory or to its objects.
_OF_BUILT_IN_TYPES = {
    "TypedArray": {"copyBytes": JsForm("void Buffer.from(@@0)", 0.3), "detach": _DETACH},
    "ArrayBuffer": {"copyBytes": JsForm("void @@0.slice(0)", 0.3), "detach": _DETACH},
    "iterator": {"next": JsForm("@@0.next()", 2), "return": JsForm("@@0.return()", role=Role.CLOSES), "drain": _DRAIN},
    "function": {"invoke": JsForm("@@0(@@*)", 0.3, (Slot(is_optional=True),) * 2)},
    "Array": {"firstItem": JsForm("@@0[0]", 0.1)},
}


def built_in_types() -> dict[str, ApiType]:
    types = {
        owner: ApiType(owner, (), tuple(form.operation(f"{owner}.{name}", owner) for name, form in forms.items()))
        for owner, forms in _OF_BUILT_IN_TYPES.items()
    }
    of_views = types["TypedArray"].methods
    types |= {name: ApiType(name, ("TypedArray",), of_views) for name in TYPED_ARRAYS}
    return types | {"Buffer": ApiType("Buffer", ("Uint8Array", "TypedArray"), of_views)}
