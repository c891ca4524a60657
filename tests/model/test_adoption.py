from pathlib import Path

import numpy as np
import pytest
import torch
from monai import transforms
from monai.losses import DiceCELoss
from monai.networks.nets import UNet
from safetensors.torch import save_file

from bbrnet import InputError, Model, Site
from tests.model.folders import copy_site, patients, weights

CONFIG = """
architecture = "monai.UNet"

[arguments]
spatial_dims = 2
in_channels = 1
out_channels = 4
channels = [8, 16]
strides = [2]
num_res_units = 1

[input]
size = [32, 48]
scale = "minmax"
resize = "area"
transpose = true

[labels]
"Left Atrium" = 3
left_ventricle = 1
myocardium = 2
"""
LOAD = transforms.LoadImage(ensure_channel_first=True)
PREPARE = transforms.Compose([LOAD, transforms.ScaleIntensity(), transforms.Resize((48, 32))])


@pytest.fixture(scope="module")
def network(site_a):
    """Trained by MONAI alone."""
    names = [path.name for patient in patients(site_a, "train")[:4] for path in site_a.glob(f"images/{patient}_*")]
    images = torch.stack([PREPARE(site_a / "images" / name).as_tensor() for name in names])
    shrink = transforms.Resize((48, 32), mode="nearest")
    masks = torch.stack([shrink(LOAD(site_a / "masks" / name)).as_tensor() for name in names])
    torch.manual_seed(0)
    network, loss = UNet(2, 1, 4, (8, 16), (2,), num_res_units=1), DiceCELoss(to_onehot_y=True, softmax=True)
    optimizer = torch.optim.Adam(network.parameters(), 2e-2)
    for _ in range(30):
        optimizer.zero_grad()
        loss(network(images), masks).backward()
        optimizer.step()
    return network.eval()


@pytest.fixture
def adopt(network, site_a, tmp_path):
    def adopt(site=site_a, config=CONFIG, saved=None, folder="model", file="net.pt"):
        (tmp_path / "net.toml").write_text(config)
        (save_file if file.endswith("tensors") else torch.save)(saved or network.state_dict(), tmp_path / file)
        return Model.adopt(site, tmp_path / folder, weights=tmp_path / file, config=tmp_path / "net.toml", memory=8)

    return adopt


def test_an_adopted_network_predicts_exactly_as_before(adopt, network, site_a):
    model = adopt()
    for path in sorted(site_a.glob("images/*"))[:4]:
        with torch.no_grad():
            logits = network(PREPARE(path)[None].as_tensor())[0]
        expected = transforms.Resize((64, 64), mode="bilinear")(logits).argmax(0).numpy().T
        assert len(np.unique(expected)) > 2
        np.testing.assert_array_equal(model.predict(path).labels, expected)


def test_an_adopted_model_has_memory_and_learns_a_new_site_with_a_new_structure(adopt, site_a, site_b):
    model = adopt()
    assert {frame.patient for frame in model.memory() if frame.role == "witness"} == set(patients(site_a, "val"))
    assert (sum(frame.role == "replay" for frame in model.memory()), model.result().steps) == (8, 0)
    result = model.update(Site.open(site_b, labels=["left_atrium=chamber"]), overrides=["schedule.update_steps=3"])
    assert result.sites["site-a"].before == pytest.approx(model.result(1).sites["site-a"].after, abs=1e-4)
    assert model.load(2).network.structures == ("left_ventricle", "myocardium", "left_atrium", "chamber")


def test_weights_are_found_however_they_were_saved(adopt, network):
    state = network.state_dict()
    expected = weights(adopt(), 1)
    lightning = {"epoch": 3, "state_dict": {f"net.module.{k}": v for k, v in state.items()} | {"w": torch.ones(4)}}
    assert weights(adopt(saved=lightning, folder="lightning", file="net.ckpt"), 1) == expected
    assert weights(adopt(folder="safe", file="net.safetensors"), 1) == expected
    two = {"ema": state, "last": {key: tensor * 0 for key, tensor in state.items()}}
    with pytest.raises(InputError, match=r'prefix = "ema\." or prefix = "last\."'):
        adopt(saved=two, folder="two")
    assert weights(adopt(config='prefix = "ema."' + CONFIG, saved=two, folder="two"), 1) == expected


def test_pickled_code_is_never_run(adopt, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(InputError, match=r"pickled code.*state_dict"):
        adopt(saved=Touch())
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("monai.UNet", "os.getcwd", "net.toml: No architecture is registered"),
        ("channels = [8, 16]", "channels = [8, 32]", r"net.pt: does not fit .* is \(16, 8, 3, 3\), not"),
        ("num_res_units", "res_units", "net.toml: .*unexpected keyword argument 'res_units'"),
        ("spatial_dims = 2", "spatial_dims = 3", "cannot run on a 2D image"),
        ('"Left Atrium" = 3', "", "names 2 structures, but .* gives 3"),
        ("myocardium = 2", "myocardium = 7", "no gaps"),
        ("myocardium = 2", "myocardium = 0", "number them from 1"),
        ("myocardium = 2", "wall = 2", "has myocardium, which the network does not give"),
        ('scale = "minmax"', "", "input.scale: Field required"),
        ("resize", "resise", "input.resise: no such setting"),
    ],
)
def test_a_wrong_description_is_refused_and_makes_no_folder(adopt, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        adopt(config=CONFIG.replace(old, new))
    assert not (tmp_path / "model").exists()


def test_the_site_must_say_who_was_held_out(adopt, site_a, tmp_path):
    site = copy_site(site_a, tmp_path / "silent", lambda row: row | {"split": row["split"].replace("val", "train")})
    with pytest.raises(InputError, match="does not say which patients were held out"):
        adopt(site)


def test_adopt_repeats_but_never_overwrites(adopt, network):
    assert adopt().result() == adopt().result()
    with pytest.raises(InputError, match="never overwrites"):
        adopt(saved={key: tensor * 2 for key, tensor in network.state_dict().items()})


def test_a_sigmoid_networks_labels_count_from_0(adopt, network, site_a):
    config = CONFIG + 'surroundings = 0\n[output]\nactivation = "sigmoid"'
    model, path = adopt(config=config), min(site_a.glob("images/*"))
    with torch.no_grad():
        logits = transforms.Resize((64, 64), mode="bilinear")(network(PREPARE(path)[None].as_tensor())[0])
    prediction = model.predict(path)
    assert prediction.structures == ("surroundings", "left_ventricle", "myocardium", "left_atrium")
    np.testing.assert_array_equal(prediction.labels, ((logits.argmax(0) + 1) * (logits.amax(0) > 0)).numpy().T)
