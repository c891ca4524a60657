"""PyTorch's `area` and `nearest` resizing, spelt out so that ONNX gives the same pixels at every size.

Left to itself, the exporter fixes `area` to its example's size, and rounds `nearest` another way.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class PortableResizing(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        mode, size = kwargs.get("mode"), kwargs.get("size")
        if func is not functional.interpolate or mode not in ("area", "nearest") or not isinstance(size, Sequence):
            return func(*args, **kwargs)
        image = args[0]
        rows, columns = (image.shape[2], size[0]), (image.shape[3], size[1])
        if mode == "area":
            return _averaging(*rows) @ image @ _averaging(*columns).T
        return image.index_select(2, _nearest(*rows)).index_select(3, _nearest(*columns))


def _averaging(old: int, new: int) -> Tensor:
    """The matrix whose rows average the old pixels that each new pixel touches."""
    before, after = torch.arange(old), torch.arange(new)[:, None]
    touches = (((before + 1) * new > after * old) & (before * new < (after + 1) * old)).float()
    return touches / touches.sum(1, keepdim=True)


def _nearest(old: int, new: int) -> Tensor:
    step = torch.ones(old).sum() / torch.ones(new).sum()  # In float32, as PyTorch rounds it.
    return (torch.arange(new) * step).long().clamp(max=old - 1)
