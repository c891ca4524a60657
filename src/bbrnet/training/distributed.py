"""Data parallelism under `torchrun`. With one process, each function here does nothing and needs no torch."""

import atexit
import os
from typing import TYPE_CHECKING, TypeVar

from bbrnet.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor, nn

T = TypeVar("T")


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def is_writer() -> bool:
    """Whether this is the one process that writes and prints."""
    return rank() == 0


def join() -> None:
    """Meet the other processes."""
    if world_size() == 1:
        return
    import torch

    from bbrnet.networks.hardware import best_device

    if not torch.distributed.is_initialized():
        device = best_device()
        if device.type == "cuda":
            if (processes := int(os.environ.get("LOCAL_WORLD_SIZE", 1))) > (gpus := torch.cuda.device_count()):
                raise InputError(f"Each of {processes} processes needs its own GPU. Set --nproc-per-node to {gpus}.")
            torch.cuda.set_device(device)
        torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        atexit.register(torch.distributed.destroy_process_group)


def from_writer(value: T) -> T:
    """The writer's value, in every process."""
    if world_size() == 1:
        return value
    import torch

    join()
    box = [value]
    torch.distributed.broadcast_object_list(box, device=torch.device("cpu"))
    return box[0]


def own_rows() -> slice:
    """This process's frames of a batch."""
    return slice(rank(), None, world_size())


def gather_rows(own: "Tensor") -> "Tensor":
    """The whole batch from each process's rows. Averaged over the processes, its gradient is that of one process."""
    if world_size() == 1:
        return own
    import torch

    whole = own.new_zeros((world_size() * len(own), *own.shape[1:]), dtype=torch.float32)
    whole[own_rows()] = own.detach()
    torch.distributed.all_reduce(whole)
    whole[own_rows()] += world_size() * (own - own.detach())
    return whole


def average_gradients(network: "nn.Module") -> None:
    if world_size() > 1:
        _average([weight.grad for weight in network.parameters() if weight.grad is not None])


def average_buffers(network: "nn.Module") -> None:
    """Each process normalises its own frames, so their running statistics drift apart."""
    if world_size() > 1 and (buffers := [buffer for buffer in network.buffers() if buffer.is_floating_point()]):
        _average(buffers)


def _average(tensors: "list[Tensor]") -> None:
    """Replace each tensor by its mean over the processes, in one message."""
    import torch

    flat = torch.cat([tensor.flatten() for tensor in tensors])
    torch.distributed.all_reduce(flat)
    for tensor, mean in zip(tensors, flat.div_(world_size()).split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(mean.view_as(tensor))
