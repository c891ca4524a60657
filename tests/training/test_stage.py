import time
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from bbrnet import InputError
from bbrnet.methods.table import METHODS
from bbrnet.metrics.dice import mean_per_structure
from bbrnet.training import demand, loop
from bbrnet.training.presets import resolve
from bbrnet.training.scoring import score
from bbrnet.training.settings import Settings
from bbrnet.training.stage import Learner, fit, learn, remember
from tests import samples


def same(one, other):
    ours, theirs = one.tensors(), other.tensors()
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


@pytest.fixture(scope="module")
def first(a, settings):
    return learn(None, a.split("train"), [], settings("schedule.steps=150", "network.fold=2", memory=12)).learner


def test_the_seed_decides_the_weights(a, settings):
    one, again, other = (fit(None, a.split("train"), [], settings(seed=seed)).learner for seed in (1, 1, 2))
    assert same(one, again) and not same(one, other)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_a_second_site_and_leaves_the_first_learner_alone(first, a, b, settings, method):
    chosen = settings("network.fold=2", "loss.ewc=1", method=method, memory=12)
    previous = remember(Learner(first.network), a.split("train"), chosen)
    before = previous.tensors()
    stage = learn(previous, b.split("train"), b.split("val"), chosen)
    assert stage.curve[-1]["val_dice"] > 0.5
    assert all(np.array_equal(before[name], array) for name, array in previous.tensors().items())
    sites = Counter(kept.sample.frame.site for kept in stage.learner.memory)
    assert sites == ({"site-a": 6, "site-b": 6} if previous.memory else {})


@pytest.mark.parametrize("memory", [12, 0])
def test_the_default_keeps_an_undrawn_structure_that_plain_fine_tuning_loses(first, a, b, settings, memory):
    def myocardium(*more, **named):
        learner = fit(first, b.split("train"), [], settings("schedule.update_steps=80", *more, **named)).learner
        return mean_per_structure(score(learner.network, a.split("val")).values())["myocardium"]

    assert myocardium(memory=memory) > 0.5 + myocardium("loss.undrawn=background", method="finetune", memory=0)


@pytest.mark.parametrize("method", ["reliable-bbr", "ewc", "lwf", "der++"])
def test_a_later_site_may_bring_a_new_structure(a, b, settings, method):
    chosen = settings("network.fold=2", "schedule.update_steps=150", "loss.ewc=1", method=method, memory=8)
    second = learn(learn(None, b.split("train"), [], chosen).learner, a.split("train"), [], chosen).learner
    assert second.network.structures == ("left_ventricle", "left_atrium", "myocardium")
    assert mean_per_structure(score(second.network, a.split("val")).values())["myocardium"] > 0.3
    assert same(second, Learner.restore(chosen.network, second.network.structures, second.tensors(), []))


@pytest.mark.parametrize(
    ("lesson", "more", "steps"),
    [("same", (), 4), ("inverted", (), 36), ("renamed", (), 90), ("same", ("schedule.update_steps=30",), 30)],
)
def test_an_update_lasts_as_long_as_the_site_needs(first, a, settings, monkeypatch, lesson, more, steps):
    monkeypatch.setattr(demand, "_COMPETENT", 0.5)
    change = {
        "same": lambda each: each,
        "inverted": lambda each: replace(each, image=255 - each.image),
        "renamed": lambda each: replace(each, structures=("valve", *each.structures[1:])),
    }[lesson]
    unset = resolve(Settings, settings("network.fold=2"), overrides={"schedule": {"steps": 90, "update_steps": None}})
    frames = [change(kept.sample) for kept in 4 * first.memory]
    assert fit(first, frames, [], resolve(Settings, unset, overrides=more)).steps == steps


def test_a_poor_model_is_not_updated_briefly(a, settings):
    poor = learn(None, a.split("train"), [], settings("schedule.steps=2", memory=12)).learner
    frames = [kept.sample for kept in poor.memory]
    assert demand.demand(samples.lesson(frames, poor.network, previous=poor.network, replayed=frames)) == "images"


def test_fine_tuning_replays_nothing_and_leaves_the_memory_for_later(first, b, settings):
    chosen = settings(method="finetune")
    with_memory, without = (
        learn(each, b.split("train"), [], chosen).learner for each in (first, Learner(first.network))
    )
    assert same(with_memory, without) and with_memory.memory == first.memory


def test_ewc_is_refused_where_it_would_hold_nothing(first, b, settings):
    with pytest.raises(InputError, match="learnt with ewc"):
        fit(first, b.split("train"), [], settings(method="ewc"))


def test_a_site_smaller_than_a_batch_and_than_the_memory_trains(a, settings):
    stage = learn(None, a.split("train")[:1], [], settings(memory=800))
    assert len(stage.learner.memory) == 1 and np.isfinite(stage.curve[-1]["loss"])


def test_a_site_with_nothing_drawn_trains(a, settings):
    empty = [replace(each, mask=np.zeros_like(each.mask)) for each in a.split("train")[:6]]
    assert np.isfinite(learn(None, empty, empty, settings()).curve[-1]["loss"])


def test_more_data_from_a_known_site_shares_its_memory(a, settings):
    train, chosen = a.split("train"), settings(method="replay", memory=8)
    learner = learn(None, train[:20], [], chosen).learner
    kept = [each.sample for each in remember(learner, train[20:], chosen).memory]
    assert sum(each in train[:20] for each in kept) == 4 and len(kept) == 8


@pytest.mark.parametrize("more", [(), ("schedule.epochs=12",)])
def test_a_run_resumes_from_any_checkpoint_to_the_same_weights(first, b, settings, monkeypatch, more):
    class Checkpoints(list):
        def __init__(self, start=None):
            self.load = lambda: start
            self.save = self.append

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    arguments = first, b.split("train"), b.split("val"), resolve(Settings, settings(), overrides=more)
    whole = fit(*arguments, saved := Checkpoints())
    for start in (saved[1], saved[12], saved[-1]):
        assert same(fit(*arguments, Checkpoints(start)).learner, whole.learner)


def test_a_resumed_run_counts_the_time_before_its_checkpoint(a, settings, monkeypatch):
    ticks, saved = iter(range(10**6)), []
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    arguments = None, a.split("train"), [], settings()
    whole = fit(*arguments, SimpleNamespace(load=lambda: None, save=saved.append))
    resumed = fit(*arguments, SimpleNamespace(load=lambda: saved[-1], save=saved.append))
    assert resumed.seconds == pytest.approx(whole.seconds, rel=0.25)


def test_a_run_against_the_clock_is_repeated_by_its_steps(a, settings, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 100)
    timed = fit(None, a.split("train"), [], settings(), deadline=2.0)
    assert 1.6 < time.monotonic() < 2.0
    assert same(timed.learner, fit(None, a.split("train"), [], settings(f"schedule.steps={timed.steps}")).learner)


def test_a_run_against_the_clock_takes_no_notice_of_epochs(a, settings, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 100)
    monkeypatch.setattr(loop, "site_mean", lambda scores: 1 / next(ticks))  # The first epoch is the best.
    train, val = a.split("train"), a.split("val")[:2]
    chosen = resolve(Settings, settings(), minutes=1, overrides=["schedule.epochs=20"])
    timed = fit(None, train, val, chosen, deadline=1.0)
    assert same(timed.learner, fit(None, train, val, settings(f"schedule.steps={timed.steps}")).learner)


def test_a_run_that_diverges_ends_with_a_message(first, b, settings):
    broken = Learner.restore(
        settings("network.fold=2").network,
        first.network.structures,
        first.tensors() | {"boundary.bias": np.full(1, np.nan, np.float32)},
        [],
    )
    with pytest.raises(InputError, match="not finite"):
        fit(broken, b.split("train"), [], settings(method="finetune"))


@pytest.mark.parametrize(("tolerance", "share"), [(1, 0.25), (-1, 0)])
def test_an_update_moves_part_of_the_way_back_unless_that_costs_the_new_site(
    first, b, settings, monkeypatch, tolerance, share
):
    monkeypatch.setattr(loop, "_BLEND_TOLERANCE", tolerance)
    monkeypatch.setitem(METHODS, "unblended", replace(METHODS["reliable-bbr"], blend=0))
    blended, plain = (fit(first, b.split("train"), [], settings(method=name)) for name in ("reliable-bbr", "unblended"))
    old, new, mixed = (each.tensors()["boundary.weight"] for each in (first, plain.learner, blended.learner))
    assert mixed == pytest.approx(share * old + (1 - share) * new, abs=1e-6)
