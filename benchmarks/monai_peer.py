"""MONAI's U-Net trained on a site of PNGs, as its tutorials do it. Prints its validation Dice and scoring time.

With --steps it also gets bbrnet's schedule, precision and cached data.
"""

import argparse
import csv
import json
import time
from itertools import count, islice
from pathlib import Path

import torch
from monai import transforms as t
from monai.data import CacheDataset, DataLoader, Dataset
from monai.losses import DiceCELoss
from monai.metrics import compute_dice
from monai.networks import one_hot
from monai.networks.nets import UNet
from monai.utils import set_determinism

KEYS = ["image", "label"]
BATCH = 8


def cases(site, split):
    with (site / "cases.csv").open() as file:
        names = [row["case"] for row in csv.DictReader(file) if row["split"] == split]
    return [{"image": site / "images" / f"{name}.png", "label": site / "masks" / f"{name}.png"} for name in names]


def load():
    return [t.LoadImaged(KEYS, ensure_channel_first=True), t.ScaleIntensityd("image")]


def augment():
    ranges = {"rotate_range": 0.2, "scale_range": (0.15, 0.15), "translate_range": (15, 15)}
    warp = t.RandAffined(KEYS, (224, 224), 0.5, **ranges, mode=("bilinear", "nearest"), padding_mode="zeros")
    return [warp, t.RandAdjustContrastd("image", 0.3, gamma=(0.7, 1.5))]


@torch.no_grad()
def validate(network, loader):
    """Every patient has as many frames, so the mean over frames is the mean over patients."""
    network.eval()
    pairs = ((network(batch["image"]).argmax(1, keepdim=True), batch["label"]) for batch in loader)
    dice = torch.cat([compute_dice(one_hot(guess, 4), one_hot(truth, 4), False) for guess, truth in pairs])
    network.train()
    return float(dice.nanmean())


def main(site, target, steps, rate):
    set_determinism(42)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = UNet(2, 1, 4, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2).to(device)
    training = cases(site, "train"), t.Compose(load() + augment())
    loader = DataLoader(CacheDataset(*training, progress=False) if steps else Dataset(*training), BATCH, shuffle=True)
    held_out = DataLoader(Dataset(cases(site, "val"), t.Compose([*load(), t.ToDeviced(KEYS, device)])), BATCH)
    criterion = DiceCELoss(to_onehot_y=True, softmax=True)
    optimizer, half, schedule = torch.optim.Adam(network.parameters(), 1e-3), False, None
    if steps:
        from bbrnet.networks.hardware import has_bfloat16
        from bbrnet.training.schedule import ScheduleSettings

        optimizer, half, ours = torch.optim.Adam(network.parameters(), rate), has_bfloat16(device), ScheduleSettings()
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: ours.rate(step, steps, "everything"))
    batches, scoring = (batch for _ in count() for batch in loader), 0.0
    for _ in range(1 if steps else 200):
        for batch in islice(batches, steps or len(loader)):
            with torch.autocast(device.type, torch.bfloat16, half):
                logits = network(batch["image"].to(device))
            optimizer.zero_grad()
            criterion(logits.float(), batch["label"].to(device)).backward()
            optimizer.step()
            if schedule:
                schedule.step()
        start = time.perf_counter()
        dice = validate(network, held_out)
        scoring += time.perf_counter() - start
        if dice >= target:
            break
    print(json.dumps({"dice": dice, "scoring_seconds": scoring}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    parser.add_argument("--target", type=float, default=0.86)
    parser.add_argument("--steps", type=int, default=0)
    parser.add_argument("--rate", type=float, default=4e-3, help="the peak learning rate, with --steps")
    main(**vars(parser.parse_args()))
