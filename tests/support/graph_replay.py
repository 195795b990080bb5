"""A fake CudaStreamContext that enforces the semantics of CUDA graphs on a CPU.

A capture records operators and leaves every tensor unchanged. A replay executes no Python code of
the step: it repeats the operators on the same tensors. A capture that reads a value on the host
fails.
"""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

HOST_READS = ("_local_scalar_dense", "item", "nonzero", "unique", "lift_fresh", "masked_select")


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.saved_storages = [], {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert not operator.__name__.startswith(HOST_READS), f"{operator} in a capture"
        kwargs = kwargs or {}
        for argument, value in zip(operator._schema.arguments, args, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                for storage in (tensor.untyped_storage() for tensor in tree_leaves(value)):
                    self.saved_storages.setdefault(storage.data_ptr(), (storage, storage.clone()))
        result = operator(*args, **kwargs)
        if not operator.is_view:
            self.calls.append((operator, args, kwargs, result))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, recorded in self.calls:
            result = operator(*args, **kwargs)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


class FakeStreamContext:
    def __init__(self, device):
        self.set_seed = torch.manual_seed
        self.activate = nullcontext

    def run_and_capture(self, function):
        function()
        with torch.random.fork_rng(), OperatorRecorder() as recorder:
            function()
        for storage, content in recorder.saved_storages.values():
            storage.copy_(content)
        return recorder.replay
