"""nnU-Net v2 (2D) trained on a site of PNGs for a fixed time. Run it with the Python of an environment that has it.

Its planning and preprocessing are not counted. Its learning rate decays over the time given, not over 1,000 epochs.
Score the masks that it writes with `bbrnet evaluate SITE --masks OUT/masks`.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

DATASET = "Dataset001_Site"


def prepare(site, out, splits):
    raw, prepared = out / "raw" / DATASET, out / "preprocessed" / DATASET
    if (prepared / "splits_final.json").exists():
        return prepared
    cases = splits["train"] + splits["val"]
    for source, target, ending in (("images", "imagesTr", "_0000"), ("masks", "labelsTr", "")):
        (raw / target).mkdir(parents=True, exist_ok=True)
        for case in cases:
            shutil.copyfile(site / source / f"{case}.png", raw / target / f"{case}{ending}.png")
    labels = {"background": 0, **tomllib.loads((site / "site.toml").read_text())["labels"]}
    dataset = {"channel_names": {"0": "US"}, "labels": labels, "numTraining": len(cases), "file_ending": ".png"}
    (raw / "dataset.json").write_text(json.dumps(dataset))
    planner = Path(sys.executable).with_name("nnUNetv2_plan_and_preprocess")
    subprocess.run([planner, "-d", "1", "-c", "2d", "-np", "2", "-npfp", "2"], check=True)
    (prepared / "splits_final.json").write_text(json.dumps([{"train": splits["train"], "val": splits["val"]}]))
    return prepared


def main(site, out, seconds):
    os.environ.update({f"nnUNet_{name}": str(out / name) for name in ("raw", "preprocessed", "results")})
    import numpy as np
    import torch
    from nnunetv2.run.run_training import get_trainer_from_args
    from PIL import Image

    with (site / "cases.csv").open() as file:
        rows = list(csv.DictReader(file))
    splits = {split: [row["case"] for row in rows if row["split"] == split] for split in ("train", "val", "test")}
    prepare(site, out, splits)
    # Loader processes would only compete with training for two cores.
    os.environ.update(nnUNet_n_proc_DA="0", nnUNet_compile="false")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    trainer = get_trainer_from_args(DATASET, "2d", 0, device=device)
    trainer.on_train_start()
    trainer.network.train()
    start, steps = time.monotonic(), 0
    while (done := (time.monotonic() - start) / seconds) < 1:
        trainer.lr_scheduler.step(done * trainer.num_epochs)
        trainer.train_step(next(trainer.dataloader_train))
        steps += 1
    trainer.set_deep_supervision_enabled(False)
    trainer.network.eval()
    (out / "masks").mkdir(exist_ok=True)
    for case in splits["test"]:
        # A frame is one whole patch, so no sliding window is needed.
        image = torch.tensor(np.array(Image.open(site / "images" / f"{case}.png")), device=device).float()
        with torch.no_grad():
            labels = trainer.network(((image - image.mean()) / image.std())[None, None])[0].argmax(0)
        Image.fromarray(labels.byte().cpu().numpy()).save(out / "masks" / f"{case}.png")
    print(json.dumps({"steps": steps, "batch": trainer.batch_size, "patch": trainer.configuration_manager.patch_size}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("seconds", type=float)
    main(**vars(parser.parse_args()))
