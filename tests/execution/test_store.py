import errno
import threading

import pytest

from langscout.core.files import read_json, write_json
from langscout.errors import UserError
from langscout.execution.store import Job, Store


def create_job(name="a", build_log=None, on_build=lambda: None):
    def build(directory):
        (directory / "data").write_text(name)
        on_build()
        if build_log is not None:
            build_log.append(name)
        return {"name": name}

    return Job({"kind": "test", "name": name}, build)


def test_entry_is_built_once(tmp_path):
    results = [Store(tmp_path).get_or_build_entry(create_job()) for _ in range(2)]
    assert [was_built for _, was_built in results] == [True, False]
    assert results[0][0] == results[1][0]


@pytest.mark.parametrize("file", ["data", "result.json", "manifest.json"])
@pytest.mark.parametrize("corrupt", [lambda path: path.write_text("b"), lambda path: path.unlink()])
def test_corrupt_entry_is_rebuilt(tmp_path, file, corrupt):
    store = Store(tmp_path)
    corrupt(store.get_or_build_entry(create_job())[0].path / file)
    entry, was_built = store.get_or_build_entry(create_job())
    assert was_built
    assert ((entry.path / "data").read_text(), entry.result) == ("a", {"name": "a"})


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_failed_build_leaves_no_files(tmp_path, error):
    def raise_error():
        raise error

    with pytest.raises(type(error)):
        Store(tmp_path).get_or_build_entry(create_job(on_build=raise_error))
    assert not list(tmp_path.rglob("data"))
    assert Store(tmp_path).get_or_build_entry(create_job())[1]


def test_job_locked_by_another_run_is_deferred_and_reused(tmp_path):
    build_log, has_started, may_finish = [], threading.Event(), threading.Event()
    blocking_job = create_job("a", build_log, lambda: (has_started.set(), may_finish.wait(60)))
    thread = threading.Thread(target=Store(tmp_path).get_or_build_entry, args=[blocking_job])
    thread.start()
    has_started.wait(60)
    jobs = [("a", create_job("a", build_log)), ("b", create_job("b", build_log, may_finish.set))]
    results = Store(tmp_path).get_or_build_entries(jobs)
    assert [(tag, was_built) for tag, _, was_built in results] == [("b", True), ("a", False)]
    thread.join()
    assert sorted(build_log) == ["a", "b"]


def test_import_entries_skips_corrupt_outputs(tmp_path):
    for name in "ab":
        entry, _ = Store(tmp_path / "remote").get_or_build_entry(create_job(name))
        entry.link_into(tmp_path / "pulled" / name)
    (tmp_path / "pulled/b/data").write_text("altered")
    store = Store(tmp_path / "local")
    assert store.import_entries(tmp_path / "pulled") == 1
    assert [store.get_or_build_entry(create_job(name))[1] for name in "ab"] == [False, True]


def test_entry_of_later_format_is_rejected_and_kept(tmp_path):
    entry, _ = Store(tmp_path).get_or_build_entry(create_job())
    manifest = entry.path / "manifest.json"
    write_json(manifest, read_json(manifest) | {"format": 2})
    with pytest.raises(UserError, match="Upgrade"):
        Store(tmp_path).get_or_build_entry(create_job())
    assert (entry.path / "data").exists()
