"""Run every method on a pretend accelerator, and print what it saw as JSON.

The device computes on the CPU, but NumPy cannot read its tensors and host tensors may not join
them. Registering it changes torch for good, so this runs in a process of its own.
"""

import json
import pickle
from collections import Counter

import numpy as np
import torch
from torch.utils import _python_dispatch as dispatch
from torch.utils import _pytree as pytree
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
torch.inference_mode = torch.no_grad  # Views of a subclass cannot be made in inference mode.
_tensor, tally = torch.tensor, Counter()
# They would fill the device's memory without asking the dispatcher.
torch.tensor = lambda data, device="cpu", **options: _tensor(data, **options).to(device)
torch.as_tensor = lambda data, dtype=None, device=None: (
    data if torch.is_tensor(data) else _tensor(data, dtype=dtype)
).to(device=device, dtype=dtype)


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, inner.shape, dtype=inner.dtype, device="pretend:0", **layout
        )
        self.inner = inner
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return execute(op, args, kwargs or {})

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        listed = (list, np.ndarray)
        return super().__getitem__(tuple(_tensor(p) if isinstance(p, listed) else p for p in parts))

    def new_tensor(self, data):
        return torch.tensor(data, self.device, dtype=self.dtype)

    def tolist(self):
        return self.cpu().tolist()


class Accelerator(dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return execute(op, args, kwargs or {})


def execute(op, args, kwargs):
    inputs = [each for each in pytree.tree_leaves((args, kwargs)) if torch.is_tensor(each)]
    places = {isinstance(each, Remote) for each in inputs if each.ndim or isinstance(each, Remote)}
    is_copy, target = op.__name__.startswith("copy_"), kwargs.get("device")
    if len(places) > 1 and not (
        is_copy or (op.__name__.startswith("index") and not args[0].is_cpu)
    ):
        raise RuntimeError(f"{op} got tensors on both devices")
    is_remote = (
        target.type == "pretend" if target else True in places and not (is_copy and args[0].is_cpu)
    )
    if not (is_remote or True in places):
        return op(*args, **kwargs)
    crosses = places - {is_remote} or op.__name__.startswith("_local_scalar")
    tally["transfers" if crosses else "views" if op.is_view else "operations"] += 1
    plain, options = pytree.tree_map_only(Remote, lambda each: each.inner, (args, kwargs))
    result = op(*plain, **options | ({"device": torch.device("cpu")} if target else {}))
    if not is_remote:
        return result
    remote = pytree.tree_map_only(torch.Tensor, Remote, result)
    return dispatch.return_and_correct_aliasing(op, args, kwargs, remote)


def compared(make, values):
    here = make(device="cpu").fit(values[:600])
    wanted = here.decision_function(values)
    with Accelerator():
        there = make(device="pretend").fit(values[:600])
        tally.clear()
        scores, cost = there.decision_function(values), dict(tally)
        monitor = there.monitor(learn=False)
        monitor.update(values[:1000])
        state = there.__getstate__()
    moved = type(there).__new__(type(there))
    moved.__setstate__(pickle.loads(pickle.dumps(state)) | {"device": "cuda:99"})
    gaps = [np.abs(each - wanted).max() for each in (scores, moved.decision_function(values))]
    starts = [table.start.tolist() for table in (monitor.alarms, here.alarms(values[:1000]))]
    return {"gap": max(gaps) / here.threshold_, "starts": starts, **cost}


if __name__ == "__main__":
    from benchmarks.synthetic import waves
    from pyod_fold import FOLD, CyFA, SpectralCyFA

    torch.set_num_threads(1)
    wide = waves(10_000, 40)
    wide[700, 1] += 5
    cases = {kind.__name__: (kind, wide[:1000, :2]) for kind in (CyFA, SpectralCyFA)}
    cases |= {"paper": (FOLD.paper, wide[:1000, :2]), "FOLD": (FOLD, wide)}
    print(json.dumps({name: compared(*case) for name, case in cases.items()}))
