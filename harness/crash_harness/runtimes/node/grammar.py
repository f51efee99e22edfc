"""Describes the tree-sitter grammars of JavaScript and TypeScript."""

from dataclasses import replace

from crash_harness.runtimes.driven.syntax import Grammar

JAVASCRIPT_GRAMMAR = Grammar(
    package="tree_sitter_javascript",
    blocks=("statement_block", "class_body", "switch_body", "switch_case", "switch_default"),
    control_flow=(
        "statement_block",
        "if_statement",
        "for_statement",
        "for_in_statement",
        "while_statement",
        "do_statement",
        "try_statement",
    ),
    indent="  ",
)
TYPESCRIPT_GRAMMAR = replace(JAVASCRIPT_GRAMMAR, package="tree_sitter_typescript", function="language_typescript")
