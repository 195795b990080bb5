import pytest

from langscout.core import hashing

FILES = {
    "stage.py": '"""Docstring."""\ndef run():\n    from langscout.library import tool  # note\n',
    "library/__init__.py": "DEFAULT = 1\n",
    "library/tool.py": "LIMIT = 1\n",
    "library/assets/tables/weights.npz": "1",
    "unused.py": "LIMIT = 1\n",
}


@pytest.fixture
def hash_stage(tmp_path, monkeypatch):
    """Return a function from overrides of `FILES` to the hash of the module `stage`."""
    monkeypatch.setattr(hashing, "PACKAGE_DIRECTORY", tmp_path)

    def clear_caches():
        for name in "hash_code", "_find_source", "_hash_assets", "_analyze_source":
            getattr(hashing, name).cache_clear()

    def compute_hash(overrides):
        for name, content in (FILES | overrides).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content, "latin-1")
        clear_caches()
        return hashing.hash_code("langscout.stage")

    yield compute_hash
    clear_caches()


@pytest.mark.parametrize(
    "overrides",
    [
        {"library/tool.py": "LIMIT = 2\n"},
        {"library/__init__.py": "DEFAULT = 2\n"},
        {"library/assets/tables/weights.npz": "\xff"},
    ],
)
def test_hash_code_covers_imported_modules_and_their_assets(hash_stage, overrides):
    assert hash_stage(overrides) != hash_stage({})


@pytest.mark.parametrize(
    "overrides",
    [
        {"stage.py": "def run():\n\n    from langscout.library import (tool)\n"},
        {"unused.py": "LIMIT = 2\n"},
    ],
)
def test_hash_code_ignores_comments_formatting_and_other_modules(hash_stage, overrides):
    assert hash_stage(overrides) == hash_stage({})
