"""A team's own 2D network, with its preprocessing, behind our interface. Add to `ARCHITECTURES` to register one."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from bbrnet.config import Config
from bbrnet.data.frames import Shape
from bbrnet.errors import InputError
from bbrnet.networks.base import Network, Output, before_growth
from bbrnet.networks.table import NetworkSettings

Side = Annotated[int, Field(ge=16, le=2048)]

# Not the whole of MONAI, since some of its networks download or unpickle a file that an argument names.
_MONAI = ("UNet", "BasicUNet", "AttentionUnet", "DynUNet", "SegResNet", "VNet")
_NEW_OUTPUT_LOGIT = -4.0


def _monai(name: str) -> Callable[..., nn.Module]:
    def build(**arguments: Any) -> nn.Module:
        try:
            from monai.networks import nets
        except ImportError as error:
            raise InputError(f"This network is MONAI's {name}. Install MONAI: pip install monai.") from error
        network = getattr(nets, name)(**arguments)
        if name == "DynUNet":
            network.register_forward_hook(_detach_heads)
        return network

    return build


def _detach_heads(network: Any, *_: object) -> None:
    """DynUNet keeps its last deep supervision maps, and cannot be copied while they are part of a graph."""
    network.heads[:] = [head.detach() for head in network.heads]


ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {f"monai.{name}": _monai(name) for name in _MONAI}


class InputSettings(Config):
    size: tuple[Side, Side]
    """Rows and columns of an upright frame after resizing."""
    scale: Literal["none", "unit", "minmax", "zscore"]
    """Grey values stay 0-255; are divided by 255; or are scaled by each image's own range, or mean and deviation."""
    scale_first: bool = True
    """Whether each image's own statistics are taken before it is resized."""
    mean: tuple[float, ...] = (0.0,)
    std: tuple[Annotated[float, Field(gt=0)], ...] = (1.0,)
    """After `scale`, each channel becomes (value - mean) / std."""
    channels: int = Field(default=1, ge=1, le=16)
    """The grey image is repeated to this many."""
    resize: Literal["bilinear", "bicubic", "area", "nearest", "nearest-exact"] = "bilinear"
    antialias: bool = False
    transpose: bool = False
    """Whether the network takes (columns, rows), as MONAI's LoadImage gives them."""


class OutputSettings(Config):
    activation: Literal["softmax", "sigmoid"] = "softmax"
    """With softmax, channel 0 is background. With sigmoid, every channel is a structure."""
    resize: Literal["bilinear", "nearest", "nearest-exact"] = "bilinear"
    argument: str = "out_channels"
    """The constructor's argument for the number of outputs, which is raised when a site brings a new structure."""


class Description(Config):
    """All that it takes to build the network again."""

    architecture: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    input: InputSettings
    output: OutputSettings = OutputSettings()
    labels: tuple[str, ...]
    """Its own structures, in the order of its output channels."""


class Adopted(Network):
    mean: Tensor
    std: Tensor

    def __init__(self, settings: NetworkSettings, structures: tuple[str, ...]) -> None:
        self.description = Description.model_validate(settings.arguments)
        super().__init__(structures, self.description.input.size)
        self.inner = self._build()
        # Buffers, since copying them to a GPU in each pass would wait for it.
        for name in ("mean", "std"):
            values = torch.tensor(getattr(self.description.input, name)).view(1, -1, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def forward(self, grey: Tensor) -> Output:
        return self._predict(self._scale(grey))

    def infer(self, grey: Tensor) -> Output:
        if self.description.input.scale_first:
            return self._predict(self.resize_input(self._scale(grey)))
        return self(self.resize_input(grey))

    def resize_input(self, grey: Tensor) -> Tensor:
        given = self.description.input
        antialias = given.antialias and given.resize in ("bilinear", "bicubic")
        return functional.interpolate(grey, self.shape, mode=given.resize, antialias=antialias)

    def resize_logits(self, logits: Tensor, shape: Shape) -> Tensor:
        return functional.interpolate(logits, shape, mode=self.description.output.resize)

    @torch.no_grad()
    def grow(self, structures: tuple[str, ...]) -> None:
        """Build the network with more outputs, and put the old weights in the leading corner of each tensor."""
        if new := tuple(name for name in structures if name not in self.structures):
            self.structures += new
            old, self.inner = self.inner.state_dict(), self._build()
            for name, tensor in self.inner.state_dict().items():
                if tensor.shape != old[name].shape and tensor.ndim > 1:
                    both = all(now > was for now, was in zip(tensor.shape[:2], old[name].shape, strict=False))
                    # Where outputs feed outputs, as in MONAI's UNet, the new must not disturb the old.
                    tensor.mul_(0 if both else 0.1)
                tensor[before_growth(old[name])] = old[name]

    def _build(self) -> nn.Module:
        given = self.description
        if given.architecture not in ARCHITECTURES:
            raise InputError(
                f"No architecture is registered as {given.architecture!r}. Choose from: {', '.join(ARCHITECTURES)}; "
                "or load the file that registers yours: bbrnet --plugin FILE.py ..."
            )
        arguments, added = dict(given.arguments), self.structures[len(given.labels) :]
        if added:
            if not isinstance(arguments.get(given.output.argument), int):
                raise InputError(
                    f"The adopted network cannot learn {', '.join(added)}: its arguments have no "
                    f"{given.output.argument}. Adopt it again with output.argument naming its number of outputs, or "
                    f"leave the structure out with --label {added[0]}=background."
                )
            arguments[given.output.argument] += len(added)
        try:
            return ARCHITECTURES[given.architecture](**arguments)
        except ValueError as error:
            if not added:
                raise
            raise InputError(
                f"The adopted network cannot learn {', '.join(added)}: it cannot be built with "
                f"{given.output.argument} = {arguments[given.output.argument]} ({error}). Leave the structure out with "
                f"--label {added[0]}=background."
            ) from error

    def _scale(self, grey: Tensor) -> Tensor:
        scale, image = self.description.input.scale, (1, 2, 3)
        if scale == "minmax":
            grey = grey - grey.amin(image, keepdim=True)
            return grey / grey.amax(image, keepdim=True).clamp(min=1e-6)
        if scale == "zscore":
            grey = grey - grey.mean(image, keepdim=True)
            return grey / grey.square().mean(image, keepdim=True).sqrt().clamp(min=1e-6)
        return grey / 255 if scale == "unit" else grey

    def _predict(self, scaled: Tensor) -> Output:
        given = self.description.input
        images = (scaled.expand(-1, given.channels, -1, -1) - self.mean) / self.std
        logits = _main_output(self.inner(images.mT if given.transpose else images))
        logits = logits.mT if given.transpose else logits
        if self.description.output.activation == "sigmoid":
            logits = torch.cat([torch.zeros_like(logits[:, :1]), logits], 1)
        own = 1 + len(self.description.labels)
        if logits.shape[1] > own:
            logits = torch.cat([logits[:, :own], logits[:, own:] + _NEW_OUTPUT_LOGIT], 1)
        return Output(logits)


def _main_output(output: Any) -> Tensor:
    """Deep supervision gives several maps, in a list, a dict or a fifth axis. The first is the prediction."""
    if isinstance(output, dict):
        output = list(output.values())
    if isinstance(output, list | tuple):
        output = output[0]
    return output[:, 0] if output.ndim == 5 else output
