from dataclasses import dataclass, replace

import pytest

from langscout.core.types import EncoderSpec, Example, Source, Task, TrainConfig
from langscout.execution.store import Job
from langscout.training.jobs import create_finetune_job

EXAMPLES = [Example(("a", "b"), ("A", "B"))]
ARGUMENTS = {
    "encoder": EncoderSpec("some/encoder", "0" * 40),
    "task": Task("tags", "token", ("A", "B")),
    "sources": [Source(EXAMPLES, EXAMPLES)],
    "config": TrainConfig(),
    "seed": 0,
    "label": "",
}


@dataclass(frozen=True)
class ExtendedConfig(TrainConfig):
    new_setting: float = 0.0


def get_key(**changes):
    return create_finetune_job(**ARGUMENTS | changes).key


@pytest.mark.parametrize(
    "changes",
    [
        {"seed": 1},
        {"config": TrainConfig(learning_rate=1e-4)},
        {"config": ExtendedConfig(new_setting=0.5)},
        {"task": Task("tags", "token", ("B", "A"))},
        {"encoder": replace(ARGUMENTS["encoder"], revision="1" * 40)},
        {"encoder": replace(ARGUMENTS["encoder"], loader_version=2)},
        {"sources": [Source(EXAMPLES, EXAMPLES * 2)]},
        {"sources": [Source(EXAMPLES, EXAMPLES, 0.5)]},
    ],
)
def test_each_input_changes_the_key(changes):
    assert get_key(**changes) != get_key()


def test_version_changes_the_key(monkeypatch):
    key = get_key()
    monkeypatch.setattr("langscout.training.jobs.FINETUNE_VERSION", 2)
    assert get_key() != key


def test_new_field_at_its_default_keeps_the_key():
    assert get_key(config=ExtendedConfig()) == get_key()


def test_defaults_of_other_dataclasses_are_in_the_key():
    @dataclass
    class Settings:
        rate: float = 0.1

    keys = {Job({"kind": "test", "settings": x}, dict).key for x in (Settings(), {"rate": 0.1})}
    assert len(keys) == 1
