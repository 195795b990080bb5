"""Compute registered predictors for one target. The study and the commands both call this."""

import math
import runpy
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from numbers import Real
from pathlib import Path
from traceback import extract_tb

from langscout.core.hashing import hash_code, hash_file
from langscout.errors import UserError
from langscout.predictors.inputs import EncoderContext, LanguageData, ValueTable
from langscout.predictors.registry import Predictor

_PACKAGE = "langscout.predictors"


def compute_predictors(
    predictors: Iterable[Predictor],
    target: LanguageData,
    sources: Mapping[str, LanguageData],
    context: EncoderContext | None,
    root: Path,
) -> ValueTable:
    """Compute each predictor for each source.

    Args:
        predictors: Registry entries. Entries that share a function are computed by one call.
        target: The target's unlabelled data.
        sources: The candidates' unlabelled data, by name.
        context: Required if a predictor declares the input `encoder`.
        root: The directory that the paths of custom predictors are relative to.

    Returns:
        The values by source name and predictor name. A missing value has no key.

    Raises:
        UserError: A custom predictor cannot be loaded, raises, or returns an invalid result.
    """
    table: ValueTable = {name: {} for name in sources}
    results: dict[str, object] = {}
    for predictor in predictors:
        if predictor.function not in results:
            arguments = [target, dict(sources), *[context] * ("encoder" in predictor.inputs)]
            results[predictor.function] = _call_function(predictor, arguments, root)
        for source, value in _validate_result(predictor, results[predictor.function], sources):
            table[source][predictor.name] = value
    return table


def get_fingerprint(predictor: Predictor, root: Path) -> str:
    """Return a string that changes with the version or the code of `predictor`, for a DVC spec."""
    location = predictor.function.rpartition(":")[0]
    if predictor.is_custom:
        return hash_file(Path(_locate_file(location, root)))
    return f"{predictor.version}:{hash_code(f'{_PACKAGE}.{location}')}"


def _locate_file(location: str, root: Path) -> str:
    from langscout.data.locations import require_input_path

    return require_input_path(location, root)


def _call_function(predictor: Predictor, arguments: Sequence[object], root: Path) -> object:
    location, _, name = predictor.function.rpartition(":")
    if not predictor.is_custom:
        function: Callable[..., object] = getattr(import_module(f"{_PACKAGE}.{location}"), name)
        return function(*arguments)
    path = _locate_file(location, root)
    try:
        namespace = runpy.run_path(path)  # writes no __pycache__, which DVC would see in inputs/
        if not callable(namespace.get(name)):
            raise UserError(f"predictors.{predictor.name}: {location} defines no function {name}.")
        return namespace[name](*arguments)
    except UserError:
        raise
    except Exception as error:
        lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == path]
        position = f"{location}, line {lines[-1]}" if lines else location
        raise UserError(
            f"predictors.{predictor.name} failed at {position}: {type(error).__name__}: {error}"
        ) from error


def _validate_result(
    predictor: Predictor, result: object, sources: Mapping[str, LanguageData]
) -> Iterable[tuple[str, float]]:
    """Yield `(source, value)` for each value of `result` that is not None or NaN."""
    prefix = f"predictors.{predictor.name}: {predictor.function}"
    if not isinstance(result, Mapping):
        raise UserError(
            f"{prefix} must return a dict from source name to number; got {type(result).__name__}."
        )
    for source, item in result.items():
        if source not in sources:
            raise UserError(f"{prefix} returned the key {source!r}, which is not in `sources`.")
        value = item.get(predictor.name) if isinstance(item, Mapping) else item
        if value is not None and (not isinstance(value, Real) or math.isinf(value)):
            raise UserError(f"{prefix} returned {value!r} for {source}; expected a finite number.")
        if value is not None and not math.isnan(value):
            yield source, value if type(value) is int else float(value)
