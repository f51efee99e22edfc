"""Parses code with tree-sitter. All offsets into a tree count the bytes of the code's UTF-8, and not its characters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import tree_sitter

SyntaxNode: TypeAlias = "tree_sitter.Node"


@dataclass(frozen=True)
class Grammar:
    """A language's tree-sitter grammar, and the kinds of node that matter for splitting its code."""

    package: str
    blocks: tuple[str, ...]  # These kinds of node hold a list of statements, members or cases.
    control_flow: tuple[str, ...]  # The body of one of these statements can take the place of the whole statement.
    indent: str
    function: str = "language"  # This function of the package returns the grammar.

    def parse(self, source: bytes) -> SyntaxNode:
        """Returns the root of the tree. Code that the grammar does not know gives error nodes, and raises nothing."""
        import tree_sitter  # It is imported here so that a project with no such steps never loads it.

        language = tree_sitter.Language(getattr(import_module(self.package), self.function)())
        return tree_sitter.Parser(language).parse(source).root_node


def encoded(code: str) -> bytes:
    """Replaces a lone surrogate, which an escape in YAML can produce and no compiler can be given."""
    return code.encode("utf-8", "replace")


def text_of(node: SyntaxNode | None) -> str:
    return node.text.decode() if node and node.text else ""


def field_text(node: SyntaxNode, field: str) -> str:
    return text_of(node.child_by_field_name(field))


def nodes_in(root: SyntaxNode, kinds: tuple[str, ...]) -> Iterator[SyntaxNode]:
    """Yields the outermost nodes of these kinds, in the order of the code."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type in kinds:
            yield node
        else:
            pending += reversed(node.children)


def tokens_in(root: SyntaxNode) -> Iterator[SyntaxNode]:
    """Yields the leaves of a tree, without comments and without the tokens that the parser made up to recover."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.child_count:
            pending += reversed(node.children)
        elif node.end_byte > node.start_byte and not node.type.endswith(("comment", "hash_bang_line")):
            yield node


def edited(code: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Applies edits, each a start, an end and the new text. They must be in order and must not overlap."""
    source = encoded(code)
    pieces = []
    position = 0
    for start, end, text in edits:
        pieces += [source[position:start].decode(), text]
        position = end
    return "".join([*pieces, source[position:].decode()])
