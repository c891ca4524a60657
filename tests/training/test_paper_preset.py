import numpy as np
import pytest
import torch

from bbrnet import Model
from bbrnet.metrics.dice import site_mean
from bbrnet.training import loop
from bbrnet.training.batches import Batches
from bbrnet.training.optimizer import Optimizer
from bbrnet.training.presets import resolve
from bbrnet.training.scoring import score
from bbrnet.training.settings import Settings
from bbrnet.training.stage import fit, learn
from benchmarks import algorithm_1

WIDTHS = [4, 8, 8, 8, 8]
SMALL = {"network.size": 32, "network.widths": WIDTHS, "schedule.epochs": 1, "precision": "float32"}


def paper(**more):
    return resolve(Settings, preset="paper", overrides=SMALL | more)


def test_the_preset_is_table_2():
    s = resolve(Settings, preset="paper")
    assert (s.network.size, s.schedule.batch, s.memory.batch, s.memory.frames) == (256, 8, 4, 800)
    assert (s.optimizer.kind, s.optimizer.learning_rate, s.optimizer.weight_decay) == ("adam", 1e-4, 1e-5)
    assert (s.schedule.epochs, s.schedule.patience, s.precision, s.method) == (20, 8, "auto", "bbr")
    assert (s.loss.replay, s.loss.boundary) == (0.7, 0.3)
    assert (s.memory.class_weight, s.memory.boundary_weight, s.memory.exponent) == (0.4, 0.6, 1)


def flat(tensors):
    return torch.cat([tensor.detach().cpu().flatten().float() for tensor in tensors])


def test_a_step_equals_a_plain_transcription_of_algorithm_1(a, b, monkeypatch):
    settings, new = paper(), b.split("train")[:8]
    first = learn(None, a.split("train")[:8], [], settings).learner
    gradients, descend = [], Optimizer.step

    def recording(self, rate):
        gradients.extend(weight.grad.clone() for weight in self.weights.values())
        descend(self, rate)

    monkeypatch.setattr(Optimizer, "step", recording)
    second = fit(first, new, [], settings)

    by_image = {each.image.tobytes(): each for each in new + [kept.sample for kept in first.memory]}
    batch = Batches(new, first.memory, first.network, settings)[0]
    drawn = [by_image[image.byte().numpy().tobytes()] for image in batch.images.cpu()]
    assert [each.frame.site for each in drawn] == ["site-b"] * 8 + ["site-a"] * 4
    images = torch.tensor(np.stack([each.image for each in drawn]))[:, None] / 255
    masks = torch.tensor(np.stack([each.labels(a.structures) for each in drawn])).long()
    # The 8 new frames hold all classes but myocardium; the 8 in memory hold all.
    weights = torch.tensor([1, 1, 0, 1]) / 8, torch.ones(4) / 8
    plain = algorithm_1.UNet(WIDTHS, 4)
    plain.load_state_dict(dict(zip(plain.state_dict(), first.network.state_dict().values(), strict=True)))
    halves = zip(images.split(8), masks.split(8), weights, strict=True)
    loss = algorithm_1.step(plain, algorithm_1.make_optimizer(plain), *halves)

    assert second.curve[-1]["loss"] == pytest.approx(float(loss), rel=1e-5)
    # Rounding can tip a ReLU or a pooling tie the other way.
    expected = flat(weight.grad for weight in plain.parameters())
    assert (flat(gradients) - expected).norm() < 0.01 * expected.norm()
    start, ours, theirs = (flat(each.state_dict().values()) for each in (first.network, second.learner.network, plain))
    # Adam moves a weight by 1e-4, whichever way a gradient of next to nothing was rounded.
    assert ((ours - start).abs() > 5e-5).float().mean() > 0.5
    assert ((ours - theirs).abs() < 2e-6).float().mean() > 0.995


def test_training_stops_early_and_keeps_the_best_epoch(a, monkeypatch):
    scripted, seen = iter([0.1, 0.5, 0.4, 0.5, 0.9]), []

    def scoring(network, samples):
        seen.append(network.boundary.weight.clone())
        return {"patient": {"structure": next(scripted)}}

    monkeypatch.setattr(loop, "score", scoring)
    stage = fit(None, a.split("train")[:8], a.split("val"), paper(**{"schedule.epochs": 9, "schedule.patience": 2}))
    assert stage.steps == 4
    assert [stage.learner.network.boundary.weight.equal(weight) for weight in seen] == [False, True, False, False]


def test_the_preset_trains_and_updates_a_model(site_a, site_b, a, tmp_path):
    faster = SMALL | {"schedule.epochs": 8, "optimizer.learning_rate": 1e-2}
    model = Model.train(site_a, tmp_path / "model", preset="paper", memory=8, overrides=faster)
    assert site_mean(score(model.load().network, a.split("val"))) > 0.2
    assert model.update(site_b).steps == 8 * 9
    assert sum(frame.role == "replay" for frame in model.memory(2)) == 8
