"""Train on several sites at once, as a team that still held all their data could, and print the validation Dice."""

import sys
from statistics import fmean

from bbrnet import Site
from bbrnet.metrics.dice import site_mean
from bbrnet.training.presets import resolve
from bbrnet.training.scoring import score
from bbrnet.training.settings import Settings
from bbrnet.training.stage import fit


def mean_dice(network, sites):
    return fmean(site_mean(score(network, site.scored("val"))) for site in sites)


if __name__ == "__main__":
    settings, sites = resolve(Settings, overrides=[f"schedule.steps={sys.argv[1]}"]), list(map(Site.open, sys.argv[2:]))
    train = [sample for site in sites for sample in site.prepare((settings.network.size,) * 2).split("train")]
    print(mean_dice(fit(None, train, [], settings).learner.network, sites))
