"""An extension of Griffe, which reads the source for the API's reference."""

import ast
from typing import Any

import griffe


class PublicApi(griffe.Extension):
    def on_alias_instance(self, *, node: ast.Import | ast.ImportFrom, alias: griffe.Alias, **others: Any) -> None:
        """A module exports what it imports as `name as name`."""
        if any(imported.name == imported.asname == alias.name for imported in node.names):
            alias.public = True

    def on_attribute_instance(self, *, attr: griffe.Attribute, **others: Any) -> None:
        """The comment beside a field or a constant stands for its docstring."""
        comment = attr.source.partition("  # ")[2]
        if comment and not attr.docstring:
            attr.docstring = griffe.Docstring(comment, parent=attr)

    def on_module_instance(self, *, mod: griffe.Module, **others: Any) -> None:
        """Each page has an introduction of its own."""
        mod.docstring = None
