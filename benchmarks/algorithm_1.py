"""A plain eager transcription of the paper's network and of lines 33-37 of Algorithm 1.

It shares no code with bbrnet. The tests hold the `paper` preset equal to it, and the benchmark times the two.
"""

import torch
from torch import nn
from torch.nn import functional


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


class UNet(nn.Module):
    def __init__(self, widths, classes):
        super().__init__()
        self.segmentation = nn.Conv2d(widths[0], classes, 1)
        self.boundary = nn.Conv2d(widths[0], 1, 1)
        self.down = nn.ModuleList(block(([1, *widths])[i], widths[i]) for i in range(5))
        self.up = nn.ModuleList(nn.ConvTranspose2d(widths[i + 1], widths[i], 2, stride=2) for i in (3, 2, 1, 0))
        self.merge = nn.ModuleList(block(2 * widths[i], widths[i]) for i in (3, 2, 1, 0))

    def forward(self, x):
        skips = []
        for level in range(4):
            skips.append(self.down[level](x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.down[4](x)
        for level in range(4):
            x = self.merge[level](torch.cat([skips[3 - level], self.up[level](x)], dim=1))
        return self.segmentation(x), self.boundary(x)


def task_loss(network, images, masks, class_weights, half):
    with torch.autocast(images.device.type, torch.bfloat16, enabled=half):
        logits, boundary = network(images)
    logits, boundary = logits.float(), boundary.float()
    p = logits.softmax(dim=1)
    y = functional.one_hot(masks, logits.shape[1]).permute(0, 3, 1, 2)
    dice = 1 - 2 * (p * y).sum((0, 2, 3)) / (p.sum((0, 2, 3)) + y.sum((0, 2, 3)) + 1e-6)
    labels = masks[:, None].float()
    edges = functional.max_pool2d(labels, 3, 1, 1) != -functional.max_pool2d(-labels, 3, 1, 1)
    segmentation = functional.cross_entropy(logits, masks, class_weights) + dice.mean()
    return segmentation + 0.3 * functional.binary_cross_entropy_with_logits(boundary, edges.float())


def make_optimizer(network):
    return torch.optim.Adam(network.parameters(), lr=1e-4, weight_decay=1e-5)


def step(network, optimizer, current, replayed, half=False):
    """`current` and `replayed` are (images from 0 to 1, masks, class weights)."""
    loss = task_loss(network, *current, half) + 0.7 * task_loss(network, *replayed, half)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()
