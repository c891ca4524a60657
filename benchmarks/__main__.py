"""Measure bbrnet beside its peers, in one run, and print the ratios. Run nothing else meanwhile."""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, metrics, prediction, steps


def main():
    sites, scratch, results = [], None, {}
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
        "nnunet": lambda: commands.beside_nnunet(sites[0], scratch, arguments.nnunet, results["default"]["seconds"]),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds echo-a, echo-b and echo-c")
    parser.add_argument("--only", nargs="+", choices=benchmarks)
    parser.add_argument("--nnunet", metavar="PYTHON", help="the Python of an environment that has nnunetv2")
    arguments = parser.parse_args()
    sites += [arguments.data.resolve() / f"echo-{letter}" for letter in "abc"]
    if not all(site.is_dir() for site in sites):
        parser.error(f"{arguments.data} does not hold echo-a, echo-b and echo-c")
    wanted = set(arguments.only or benchmarks.keys() - (set() if arguments.nnunet else {"nnunet"}))
    if "nnunet" in wanted and not arguments.nnunet:
        parser.error("nnunet needs --nnunet PYTHON")
    if wanted & {"update", "predict", "start", "nnunet"}:
        wanted.add("default")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for title in filter(wanted.__contains__, benchmarks):
            results[title] = benchmarks[title]()
            result = json.loads(json.dumps(results[title]), parse_float=lambda text: float(f"{float(text):.4g}"))
            print(f"{title}: {json.dumps(result)}", flush=True)


if __name__ == "__main__":
    main()
