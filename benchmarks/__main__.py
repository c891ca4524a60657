"""Measure bbrnet beside its peers, in one run, and print the ratios. Run nothing else meanwhile."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, metrics, prediction, steps


def main():
    sites, scratch = [], None
    benchmarks = {
        "training": lambda: commands.time_to_dice(sites[0], scratch),
        "default": lambda: commands.default_model(sites[0], scratch),
        "update": lambda: commands.third_site(sites, scratch),
        "sites": lambda: commands.ten_sites(scratch),
        "paper": lambda: steps.paper_step(sites[0]),
        "step": lambda: steps.overhead(sites[0]),
        "predict": lambda: prediction.measure(scratch / "default", sites[0]),
        "metrics": lambda: metrics.measure(sites[0]),
        "start": lambda: commands.start_up(scratch),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds echo-a, echo-b and echo-c")
    parser.add_argument("--only", nargs="+", choices=benchmarks, default=benchmarks)
    arguments = parser.parse_args()
    sites += [arguments.data.resolve() / f"echo-{letter}" for letter in "abc"]
    if not all(site.is_dir() for site in sites):
        parser.error(f"{arguments.data} does not hold echo-a, echo-b and echo-c")
    wanted = set(arguments.only) | ({"default"} if {"update", "predict", "start"} & set(arguments.only) else set())
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for title in filter(wanted.__contains__, benchmarks):
            result = json.loads(json.dumps(benchmarks[title]()), parse_float=lambda text: float(f"{float(text):.4g}"))
            print(f"{title}: {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    main()
