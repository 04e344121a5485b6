"""Shield our tensors from the modes that a caller has torch in."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def plain_torch() -> Iterator[None]:
    """Suspend autocast, inference mode and a default device. It also serves as a decorator."""
    with ExitStack() as stack:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        if not torch.empty(0).is_cpu:  # A device's context slows every call, so it is no default.
            stack.enter_context(torch.device("cpu"))
        yield
