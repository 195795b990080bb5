"""Store keys: a hash of a job's kind, the version of its algorithm and its inputs.

Release 0.2.0 hashed a job's source code instead of a version. Version 1 of each kind that it
released is the same algorithm, and is serialized as that release serialized it. Its entries
therefore keep their keys, in stores, in pulled outputs and in MLflow, and none is rewritten.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from langscout.core.hashing import hash_value
from langscout.core.types import EncoderSpec, Task, TrainConfig

KEY_PATTERN = re.compile("[a-z_]+-[0-9a-f]{32}")
VERSION_1_CODE_HASHES = {
    "finetune": "b773965dbf7fd57f13407da615d9bfe019b11e9a433fca838a40ddf6033761e8",
    "evaluation": "324b2c1dbe95a01bff327815b8b4f648c88ebadcafa6f5224e0426a11ed09b46",
    "embedding": "b13b631e916dd4f59c20816f45bda890871964ec61524259ea7a2bc4a58f025f",
    "similarity": "22cd41ac14c8285db486f6ab9112b49a0f72f6903c7859fec0066987afcd8269",
    "subwords": "30e179c2a00f759167b4e6a3678dc309b830e24cd5752473f18980fe47414510",
    "vectors": "8c214351092c59566a231f3650cc85a5b26afc7a879e5c8d4e99fafffb733098",
    "affinity": "30e179c2a00f759167b4e6a3678dc309b830e24cd5752473f18980fe47414510",
}
# A later field of these classes enters a key only when its value is not the default, so the
# default must select the behaviour from before the field existed.
RELEASED_FIELDS: dict[type, set[str]] = {
    EncoderSpec: {"id", "revision"},
    Task: {"name", "kind", "labels"},
    TrainConfig: {
        "learning_rate", "warmup", "batch_size", "epochs", "patience", "max_length", "dropout",
        "weight_decay", "clip_norm", "precision", "epoch_steps",
    },
}  # fmt: skip


def serialize_inputs(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a job's inputs to the JSON object that its key hashes and its manifest stores.

    Args:
        inputs: JSON values and dataclasses, with the job's `kind` and `version`.

    Returns:
        The same inputs as JSON values.
    """
    serialized: dict[str, Any] = json.loads(json.dumps(inputs, default=_serialize_dataclass))
    if serialized.get("version") == 1 and serialized["kind"] in VERSION_1_CODE_HASHES:
        del serialized["version"]
        serialized["code"] = VERSION_1_CODE_HASHES[serialized["kind"]]
    return serialized


def compute_key(serialized_inputs: Mapping[str, Any]) -> str:
    """Return `KIND-HASH` for the result of `serialize_inputs`."""
    return f"{serialized_inputs['kind']}-{hash_value(serialized_inputs)[:32]}"


def _serialize_dataclass(instance: Any) -> dict[str, Any]:
    released = next((x for cls, x in RELEASED_FIELDS.items() if isinstance(instance, cls)), None)
    return {
        field.name: getattr(instance, field.name)
        for field in fields(instance)
        if released is None
        or field.name in released
        or getattr(instance, field.name) != field.default
    }
