"""The records that survey/Survey.java writes. A type has its binary name, and an array has `[]` after its item's."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class TypeUse:
    """The type of a parameter, a result or a field."""

    name: str  # This is the erasure.
    items: tuple[str, ...] = ()  # These are the erasures of the type arguments.
    is_generic: bool = False  # The declaration says more than the erasure does.
    is_exact: bool = False  # Each type argument is a plain class, so the type can be written from `name` and `items`.
    depends_on_the_receiver: bool = False  # A type argument is a type variable of the class.

    @property
    def whole(self) -> str:
        """The name with the type arguments, if those are exact."""
        return f"{self.name}<{','.join(self.items)}>" if self.is_exact else self.name


@dataclass(frozen=True)
class JavaParameter:
    """A parameter, which has no name if its class was compiled without names."""

    type: TypeUse
    name: str = ""
    is_address: bool = False


@dataclass(frozen=True, eq=False)
class JavaMember:
    """A method, or a constructor, which has neither a name nor a result."""

    name: str = ""
    parameters: tuple[JavaParameter, ...] = ()
    returns: TypeUse | None = None
    is_static: bool = False
    is_abstract: bool = False
    is_protected: bool = False
    is_native: bool = False
    has_varargs: bool = False
    has_joint_bounds: bool = False  # A type variable has bounds that no cast to its erasure would satisfy.
    reaches_native_code: bool = False
    loads_a_library: bool = False  # It does so before it calls native code, perhaps through a static initialiser.
    compared_texts: tuple[str, ...] = ()

    @cached_property
    def signature(self) -> tuple[str, ...]:
        """The name and the parameters' erasures, which an overriding method shares."""
        return (self.name, *(parameter.type.name for parameter in self.parameters))

    @property
    def has_receiver(self) -> bool:
        return bool(self.name) and not self.is_static


@dataclass(frozen=True)
class JavaConstant:
    """A public static final field. Only one that the compiler would inline has a `value`."""

    name: str
    type: TypeUse
    value: str = ""


@dataclass(frozen=True, eq=False)
class JavaClass:
    """A class or an interface. Only the package's own classes and their supertypes have `members`."""

    name: str
    spelling: str = ""  # Source code names the class so. It is empty unless the class is public.
    is_own: bool = False
    is_of_the_jdk: bool = False
    is_interface: bool = False
    is_abstract: bool = False
    is_generic: bool = False
    is_inner: bool = False
    supertypes: tuple[str, ...] = ()  # The superclasses come first, from the nearest.
    bound_supertypes: tuple[TypeUse, ...] = ()  # It gives type arguments to these direct supertypes of the package's.
    members: tuple[JavaMember, ...] = ()  # The class itself declares these, and they are public.
    to_implement: tuple[JavaMember, ...] = ()
    constants: tuple[JavaConstant, ...] = ()

    @property
    def package(self) -> str:
        return self.name.rpartition(".")[0]


@dataclass(frozen=True)
class UnlinkedClass:
    """A class that the JVM cannot load or link."""

    name: str
    error: str


@dataclass(frozen=True)
class JavaSurvey:
    """All that the survey found."""

    classes: tuple[JavaClass, ...] = ()
    failures: tuple[UnlinkedClass, ...] = ()
    has_natives: bool = False  # Some method of the package is native, or reaches a dependency's native method.
