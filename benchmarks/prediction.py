"""`predict` on a 549x389 clip, file to file and with start-up, beside MONAI's network, loading, resizing and saving.

Run as a script, this file is the MONAI side.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

SHAPE = (389, 549)
PEER_SIDE = 224
PEER_BATCH = 16


def measure(model: Path, site: Path, frames: int = 1000) -> dict:
    """Time both on a NIfTI clip made of the site's images."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        clip, weights = folder / "clip_4CH.nii.gz", folder / "peer.pt"
        _write_clip(site, frames, clip)
        _write_peer_weights(weights)
        commands = {
            "bbrnet": ["-m", "bbrnet", "predict", clip, "--model", model, "--out", folder / "ours"],
            "monai": [__file__, clip, weights, folder / "theirs"],
        }
        seconds = {}
        for side, command in commands.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, "-P", *command], check=True, capture_output=True)
            seconds[side] = time.perf_counter() - start
    return {
        "frames": frames,
        "seconds": seconds,
        "ratio": seconds["monai"] / seconds["bbrnet"],
        "frames_per_second": frames / seconds["bbrnet"],
    }


def _write_clip(site: Path, frames: int, path: Path) -> None:
    import nibabel
    import numpy as np
    from PIL import Image

    files = sorted((site / "images").glob("*.png"))
    images = [Image.open(files[place % len(files)]).convert("L").resize(SHAPE[::-1]) for place in range(frames)]
    nibabel.save(nibabel.Nifti1Image(np.stack(images).T, np.diag([0.308, 0.308, 1, 1])), path)


def _peer():
    from monai.networks.nets import UNet

    return UNet(2, 1, 4, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2)


def _write_peer_weights(path: Path) -> None:
    """Untrained weights cost the same to run. The bias keeps their labels as quick to compress as real ones."""
    import torch

    weights = _peer().state_dict()
    next(reversed(weights.values()))[0] = 1000
    torch.save(weights, path)


def _predict_with_monai(clip: str, weights: str, out: str) -> None:
    import torch
    from monai.data import MetaTensor
    from monai.transforms import AsDiscrete, LoadImage, Resize, SaveImage, ScaleIntensity

    network = _peer().eval()
    network.load_state_dict(torch.load(weights, weights_only=True))
    image = LoadImage()(clip)
    frames = image.as_tensor().permute(2, 0, 1)
    small = Resize((PEER_SIDE, PEER_SIDE), mode="bilinear")(ScaleIntensity()(frames)).as_tensor()
    back, discrete = Resize(frames.shape[1:], mode="nearest"), AsDiscrete(argmax=True, dim=1)
    with torch.inference_mode():
        parts = [back(discrete(network(batch[:, None]))[:, 0]).as_tensor().byte() for batch in small.split(PEER_BATCH)]
    labels = MetaTensor(torch.cat(parts).permute(1, 2, 0)[None], meta=image.meta)
    SaveImage(out, output_dtype="uint8", resample=False, print_log=False)(labels)


if __name__ == "__main__":
    _predict_with_monai(*sys.argv[1:])
