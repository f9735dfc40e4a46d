"""An extension of Griffe. It shows the comment beside a field or a constant in the API's reference."""

from typing import Any

import griffe


class Comments(griffe.Extension):
    def on_attribute_instance(self, *, attr: griffe.Attribute, **others: Any) -> None:
        comment = attr.source.partition("  # ")[2]
        if comment and not attr.docstring:
            attr.docstring = griffe.Docstring(comment, parent=attr)
