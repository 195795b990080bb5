"""SHA-256 digests of values, files and this package's code."""

import ast
import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_IGNORED_FIELDS = {"returns", "type_comment", "type_params", "kind"}


def hash_value(value: Any) -> str:
    """Return the digest of `value`, which consists of JSON values and dataclasses."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=asdict).encode()).hexdigest()


def hash_file(path: Path) -> str:
    """Return the digest of the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def hash_code(module: str) -> str:
    """Hash a module of this package, and those that it imports, for a DVC stage's spec.

    It hashes syntax trees, so comments, docstrings and formatting have no effect. The files under
    a subpackage's `assets/` count as part of each of its modules.

    Args:
        module: The module's absolute name.

    Returns:
        The digest.
    """
    if not _find_source(module):
        raise ModuleNotFoundError(module)
    digests: dict[str, list[str]] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in digests and (path := _find_source(name)):
            digest, imports = _analyze_source(path)
            digests[name] = [digest, _hash_assets(path.parent)]
            pending += imports
    return hash_value(digests)


@cache
def _find_source(module: str) -> Path | None:
    """Return None if `module` is the name of a function or a class."""
    path = PACKAGE_DIRECTORY.joinpath(*module.split(".")[1:])
    return next((x for x in (path.with_suffix(".py"), path / "__init__.py") if x.is_file()), None)


@cache
def _hash_assets(package_directory: Path) -> str:
    files = (x for x in package_directory.glob("assets/**/[!.]*") if x.is_file())
    return hash_value({x.relative_to(package_directory).as_posix(): hash_file(x) for x in files})


@cache
def _analyze_source(path: Path) -> tuple[str, list[str]]:
    """Return the digest of a file's syntax tree, and the names that it imports from langscout."""
    imports: list[str] = []

    # `ast.dump` cannot omit docstrings, and its output differs between Python versions.
    def serialize(node: Any) -> Any:
        if type(node) is list:
            return [serialize(item) for item in node if not _is_docstring(item)]
        if not isinstance(node, ast.AST):
            return ascii(node)
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.extend(x for x in _list_imported_names(node) if x.startswith("langscout."))
        return type(node).__name__, {
            name: serialize(value)
            for name, value in ast.iter_fields(node)
            if value not in (None, []) and name not in _IGNORED_FIELDS
        }

    return hash_value(serialize(ast.parse(path.read_bytes()))), imports


def _list_imported_names(node: ast.Import | ast.ImportFrom) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif node.module:
        yield node.module
        yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
