"""A small site in each layout. Every one has three patients, and draws `picture(n)` with `chambers(count)`."""

import json

import numpy as np

from tests.data.builders import HEART, chambers, drawn_on, picture, save, write_site

PATIENTS = range(3)


def still_clip(seed):
    """Its frame 1 is the patient's picture."""
    return np.stack([picture(100 + seed), picture(seed), picture(200 + seed)])


def own(folder):
    write_site(folder, names="abc")


def by_split(folder):
    for n, split in enumerate(["test", "train", "val"]):
        save(folder / split / "images/1.png", picture(n))
        save(folder / split / "masks/1_mask.png", chambers(1))


def beside(folder):
    for n, (name, ending) in enumerate([("benign/b (1)", "_mask"), ("benign/x_tumor", "_gt"), ("other/c", "_tumor")]):
        save(folder / f"{name}.png", picture(n))
        save(folder / f"{name}{ending}.png", chambers(1) * 255)


def camus(folder):
    (folder / "database_split").mkdir(parents=True)
    for n, split in enumerate(["training", "validation", "testing"]):
        name = f"patient000{n + 1}"
        save(folder / "database_nifti" / name / f"{name}_4CH_ED.nii.gz", picture(n).astype(np.float32))
        save(folder / "database_nifti" / name / f"{name}_4CH_ED_gt.nii.gz", chambers().astype(np.float32))
        (folder / f"database_split/subgroup_{split}.txt").write_text(f"{name}\r\n")


def camus_first(folder):
    for n, place in enumerate(["testing/patient0001", "training/patient0001", "training/patient0002"]):
        start = f"{place}/{place[-11:]}_2CH"
        save(folder / f"{start}_ES.mhd", picture(n)[None])
        save(folder / f"{start}_ES_gt.mhd", chambers()[None])
        save(folder / f"{start}_sequence.mhd", still_clip(n))


def cardiacnet(folder):
    names = ["ASD/ASD/001_image.nii/patient-2-4_image.nii", "ASD/Non-ASD/001_image.nii/patient-3-4_image.nii"]
    for n, name in enumerate([*names, "PAH/PAH/001_image.nii.gz"]):
        save(folder / f"CardiacNet-{name}", still_clip(n)[:, ::-1, ::-1])
        save(folder / f"CardiacNet-{name[: name.index('_')]}_label.nii", drawn_on(3, [1], chambers(4))[:, ::-1, ::-1])


def echonet(folder):
    listing, tracings = ["FileName,EF,Split"], ["FileName,X1,Y1,X2,Y2,Frame"]
    for n, split in enumerate(["TRAIN", "VAL", "TEST"]):
        save(folder / f"Videos/0X{n}A.avi", still_clip(n))
        listing.append(f"0X{n}A,55.5,{split}")
        tracings += [f"0X{n}A.avi,8.5,0,8.5,30,1", *(f"0X{n}A.avi,4.2,{y},12.8,{y},1" for y in (2, 4.5, 7))]
    (folder / "FileList.csv").write_text("\n".join(listing))
    (folder / "VolumeTracings.csv").write_text("\n".join(tracings))


def nnunet(folder):
    for n in PATIENTS:
        save(folder / f"imagesTr/heart_{n:04}_0000.png", picture(n))
        save(folder / f"imagesTr/heart_{n:04}_0001.png", picture(9))
        save(folder / f"labelsTr/heart_{n:04}.png", chambers())
    save(folder / "imagesTs/heart_0009_0000.png", picture(9))
    description = {"channel_names": {"0": "a", "1": "b"}, "labels": {"background": 0, **HEART}, "file_ending": ".png"}
    (folder / "dataset.json").write_text(json.dumps(description))


def decathlon(folder):
    for n in PATIENTS:
        save(folder / f"imagesTr/la_{n:04}.nii.gz", np.stack([picture(n), picture(9)])[:, None])
        save(folder / f"labelsTr/la_{n:04}.nii.gz", chambers()[None])
        (folder / f"imagesTr/._la_{n:04}.nii.gz").write_bytes(b"\0")
    labels = {"0": "Background", "1": "left ventricle", "2": "Myocardium", "3": "left atrium"}
    (folder / "dataset.json").write_text(json.dumps({"labels": labels}))


STRUCTURES = {
    own: tuple(HEART),
    by_split: ("foreground",),
    beside: ("foreground",),
    camus: tuple(HEART),
    camus_first: tuple(HEART),
    cardiacnet: ("left_ventricle", "left_atrium", "right_atrium", "right_ventricle"),
    echonet: ("left_ventricle",),
    nnunet: tuple(HEART),
    decathlon: tuple(HEART),
}
