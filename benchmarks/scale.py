"""Preparing a site as large as the paper's, and one ten times that: `python -m benchmarks.scale`.

Each measurement runs in a process of its own. Memory is read from /proc, so it needs Linux.
"""

import argparse
import json
import os
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import nibabel
import numpy as np

from bbrnet import Site
from bbrnet.data import phantoms

FRAMES_A_CLIP = 21
PHANTOMS = 10


def write_clips(folder: Path, frames: int, side: int) -> Path:
    """Compressed NIfTI clips as long as CAMUS's, two a patient, drawn on every frame."""
    stills = list(Site.open(phantoms.write_site(folder / "phantoms", "a", patients=PHANTOMS, size=side)).scored("all"))
    site = folder / "site"
    for part in ("images", "masks"):
        (site / part).mkdir(parents=True)
    (site / "site.toml").write_text((folder / "phantoms" / "site.toml").read_text())
    rows = ["case,patient,split"]
    for number in range(frames // FRAMES_A_CLIP):
        # Hard links spare the disk, and each is decoded like any other file. A phantom stays in one split.
        kind = number // 2 % PHANTOMS
        for part, pixels in (("images", stills[4 * kind].image), ("masks", stills[4 * kind].mask)):
            if not (original := folder / f"{part}{kind}.nii.gz").exists():
                moving = np.stack([np.roll(pixels, shift, axis=1) for shift in range(FRAMES_A_CLIP)])
                nibabel.save(nibabel.Nifti1Image(moving.T, np.eye(4)), original)
            os.link(original, site / part / f"{number}.nii.gz")
        rows.append(f"{number},patient{number // 2},{'val' if kind < 2 else 'train'}")
    (site / "cases.csv").write_text("\n".join(rows))
    return site


def measure(site: Path, cache: Path, size: int) -> dict[str, float]:
    """Open and prepare, then read frames at random as training does."""
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            peak.append(private_kilobytes())

    threading.Thread(target=watch, daemon=True).start()
    start, processor = time.perf_counter(), time.process_time()
    samples = Site.open(site, cache=cache).prepare((size, size)).samples
    seconds, processor = time.perf_counter() - start, time.process_time() - processor
    for place in np.random.default_rng(0).integers(len(samples), size=5000):
        samples[place].image.copy()
    done.set()
    megabytes = max(*peak, private_kilobytes()) / 1000
    return {"frames": len(samples), "seconds": seconds, "processor_seconds": processor, "private_mb": megabytes}


def private_kilobytes() -> int:
    """Resident memory that no file backs. The cache's pages are the system's to drop."""
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])


def main(frames: tuple[int, ...] = (21_000, 210_000), source: int = 256, size: int = 160) -> None:
    for count in frames:
        with tempfile.TemporaryDirectory() as name:
            site, cache = write_clips(Path(name), count, source), Path(name) / "cache"
            for opening in ("first", "second"):
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    result = pool.submit(measure, site, cache, size).result()
                result["cache_mb"] = sum(path.stat().st_size for path in cache.iterdir()) / 1e6
                print(json.dumps({"opening": opening} | {k: round(v, 1) for k, v in result.items()}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="+", default=[21_000, 210_000], help="frames in each site")
    parser.add_argument("--source", type=int, default=256, help="pixels a side in the files")
    parser.add_argument("--size", type=int, default=160, help="pixels a side in the cache")
    options = parser.parse_args()
    main(tuple(options.frames), options.source, options.size)
