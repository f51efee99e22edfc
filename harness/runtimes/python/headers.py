"""C declarations from a YAML file or a header, checked where they stand."""

from harness.documents.document import Node
from harness.documents.paths import first_line
from harness.runtimes.python.declarations import BadDeclaration, declare


def checked_declarations(before: tuple[str, ...], node: Node) -> tuple[str, ...]:
    """Those that came before, and the node's. Raises BadInput with the line of a bad one."""
    texts = (*before, str(node.value))
    try:
        declare(*texts)
    except BadDeclaration as error:
        raise node.error(str(error), first_line(node) + error.line - 1) from None
    return texts
