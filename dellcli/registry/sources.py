"""Finding the source files that a component is made from."""

import ast
import functools
import importlib.util
from collections.abc import Iterable
from modulefinder import ModuleFinder
from pathlib import Path

from dellcli.registry.catalogue import Component

OURS = ("dellcli", "dell_builtin")
# Components import these to raise errors and to look things up. What they compute does not come from there.
PLUMBING = ("dellcli.errors", "dellcli.registry")


def own_sources(component: Component) -> set[Path]:
    """All of the packages that the entry names. For a registry file's module, also what it imports from beside it.

    DeLL's packages are left out, so a built-in has none.
    """
    paths: set[Path] = set()
    for target in (component.entry.target, component.entry.options):
        top = target.partition(":")[0].partition(".")[0]
        spec = None if top in OURS else importlib.util.find_spec(top)
        if spec and spec.submodule_search_locations:
            paths.update(path for folder in spec.submodule_search_locations for path in Path(folder).rglob("*.py"))
        elif spec and spec.origin:
            paths.add(Path(spec.origin))
            if component.folder and Path(spec.origin).parent == component.folder:
                finder = ModuleFinder([str(component.folder)], excludes=list(OURS))
                finder.load_file(spec.origin)
                paths.update(
                    Path(file) for each in finder.modules.values() if (file := getattr(each, "__file__", None))
                )
    return paths


def dell_sources(component: Component) -> set[Path]:
    """The modules of DeLL that the component is or imports, directly or not. Nothing is imported to find them."""
    due = [target.replace(":", ".") for target in (component.entry.target, component.entry.options)]
    for path in own_sources(component):
        due += _imports(path.read_bytes(), package=None)
    paths: set[Path] = set()
    while due:
        found = _definition(due.pop())
        if found and found[0] not in paths:
            path, package = found
            paths.add(path)
            due += _imports(path.read_bytes(), package)
    return paths


@functools.cache
def _definition(name: str) -> tuple[Path, str] | None:
    """The file of DeLL's that defines a dotted name, and the package that the file is in."""
    package, *rest = name.split(".")
    spec = importlib.util.find_spec(package) if package in OURS and not name.startswith(PLUMBING) else None
    if not (spec and spec.origin):
        return None
    folder = Path(spec.origin).parent
    for depth, word in enumerate(rest):
        if export := _lazy_exports(folder, package).get(word):
            return _definition(".".join([export, *rest[depth + 1 :]]))
        if (folder / f"{word}.py").is_file():
            return folder / f"{word}.py", package
        if not (folder / word / "__init__.py").is_file():
            break
        folder /= word
        package += f".{word}"
    return folder / "__init__.py", package


def _lazy_exports(folder: Path, package: str) -> dict[str, str]:
    """A package that imports lazily lists its names in a stub."""
    stub = folder / "__init__.pyi"
    names = _imports(stub.read_bytes(), package) if stub.is_file() else ()
    return {name.rpartition(".")[2]: name for name in names if name.rpartition(".")[0] != package}


@functools.cache
def _imports(source: bytes, package: str | None) -> tuple[str, ...]:
    """The dotted names that a module imports, and those that it reaches through them, as in `rl.Replay`."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # a plugin's package may hold a file that is never imported
        return ()
    bound = list(_bindings(nodes, package))
    meanings = dict(bound)
    names = [name for _, name in bound]
    for node in nodes:
        if isinstance(node, ast.Attribute) and (name := _dotted(node, meanings)):
            names.append(name)
    return tuple(name for name in dict.fromkeys(names) if name.startswith(OURS))


def _bindings(nodes: list[ast.AST], package: str | None) -> Iterable[tuple[str, str]]:
    """Each name that an import brings in, with its full name. Without `package`, relative imports are left out."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.asname or alias.name, alias.name
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield alias.asname or alias.name, f"{module}.{alias.name}"


def _dotted(node: ast.expr, meanings: dict[str, str]) -> str | None:
    if isinstance(node, ast.Name):
        return node.id if node.id in OURS else meanings.get(node.id)
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value, meanings)):
        return f"{owner}.{node.attr}"
    return None
