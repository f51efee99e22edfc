"""Writes the generated pages into the manual."""

from tools.reference import DIRECTORY, pages

for name, text in pages().items():
    (DIRECTORY / name).write_text(text, encoding="utf-8")
