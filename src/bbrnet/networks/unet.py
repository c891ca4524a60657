"""The paper's dual-head U-Net, and a lean one that does its work on a coarser grid."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from bbrnet.data.frames import Shape
from bbrnet.networks.base import Network, Output


class Conv(nn.Sequential):
    """Convolution, batch normalisation, ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
        super().__init__(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class DualHead(Network):
    """Eq. 1: a segmentation head and a boundary head, each giving `unfold` x `unfold` pixels for a feature."""

    def __init__(self, structures: tuple[str, ...], shape: Shape, width: int, unfold: int = 1) -> None:
        super().__init__(structures, shape)
        self.unfold = unfold
        self.segmentation = nn.Conv2d(width, (1 + len(structures)) * unfold**2, 1)
        self.boundary = nn.Conv2d(width, unfold**2, 1)

    def heads(self, top: Tensor) -> Output:
        logits, boundary = self.segmentation(top), self.boundary(top)
        if self.unfold > 1:
            logits, boundary = (functional.pixel_shuffle(part, self.unfold) for part in (logits, boundary))
        return Output(logits, boundary)

    def grow(self, structures: tuple[str, ...]) -> None:
        """New classes start below the background, so that no prediction changes."""
        if new := tuple(name for name in structures if name not in self.structures):
            head, background = self.segmentation, slice(self.unfold**2)
            assert head.bias is not None
            head.weight = nn.Parameter(torch.cat([head.weight, *[head.weight[background]] * len(new)]))
            head.bias = nn.Parameter(torch.cat([head.bias, *[head.bias[background] - 4] * len(new)]))
            head.out_channels = len(head.bias)
            self.structures += new


class PaperUNet(DualHead):
    """Section 3.9: two convolutions a block, max pooling down, transposed convolutions up."""

    def __init__(self, structures: tuple[str, ...], shape: Shape, widths: tuple[int, ...]) -> None:
        super().__init__(structures, shape, widths[0])
        self.down = nn.ModuleList(nn.Sequential(Conv(a, b), Conv(b, b)) for a, b in pairwise((1, *widths)))
        self.up = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, 2) for a, b in pairwise(widths[::-1]))
        self.merge = nn.ModuleList(nn.Sequential(Conv(2 * b, b), Conv(b, b)) for b in widths[-2::-1])

    def forward(self, grey: Tensor) -> Output:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(functional.max_pool2d(skips[-1], 2) if skips else grey / 255))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.heads(x)


class Residual(Conv):
    def __init__(self, width: int) -> None:
        super().__init__(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class LeanUNet(DualHead):
    """Folds `fold` x `fold` pixels into channels first, strides down, and adds its skips rather than stacking them."""

    def __init__(
        self, structures: tuple[str, ...], shape: Shape, widths: tuple[int, ...], depth: int, fold: int, unfold: int
    ) -> None:
        super().__init__(structures, shape, widths[0], unfold)
        self.fold = fold
        self.down = nn.ModuleList(
            nn.Sequential(Conv(a, b, stride=2 if level else 1), *(Residual(b) for _ in range(depth)))
            for level, (a, b) in enumerate(pairwise((fold**2, *widths)))
        )
        self.up = nn.ModuleList(Conv(a, b, kernel=1) for a, b in pairwise(widths[::-1]))
        self.merge = nn.ModuleList(Conv(b, b) for b in widths[-2::-1])

    def forward(self, grey: Tensor) -> Output:
        # `pixel_unshuffle` straight into channels-last, with one copy rather than two.
        squares = grey[:, 0].unflatten(2, (-1, self.fold)).unflatten(1, (-1, self.fold)).transpose(2, 3)
        x = (squares.flatten(3) / 64 - 1).permute(0, 3, 1, 2)
        skips = [x := block(x) for block in self.down]
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(skip + functional.interpolate(up(x), skip.shape[2:]))
        return self.heads(x)

    def infer(self, grey: Tensor) -> Output:
        """The mean of two looks, one of them a fifth closer. Unlike mirroring, that cannot confuse left with right."""
        closer = [round(1.2 * side / self.fold) * self.fold for side in self.shape]
        usual = super().infer(grey)
        logits = self(functional.interpolate(grey, closer, mode="bilinear", antialias=True)).logits
        return usual._replace(logits=(logits + self.resize_logits(usual.logits, logits.shape[2:])) / 2)
