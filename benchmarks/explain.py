"""How often `explain` speaks of chance, how small a change it finds, and how it grows. From the project's root:

python -m benchmarks.explain chance SOURCE [--where KEY=VALUE]
python -m benchmarks.explain smallest
python -m benchmarks.explain incidents [--seed N]
python -m benchmarks.explain write FILE --runs 100000
"""

import argparse
from pathlib import Path
from random import Random

from tests.support.incidents import INCIDENTS, PRICES, World, only, rewriting, scaling, setting, write_traces
from tracegrade.analysis.changes import FactRows, Traffic, explain_changes
from tracegrade.analysis.changes.explaining import changes_between
from tracegrade.analysis.changes.sides import Sides
from tracegrade.batch.grading import Grading
from tracegrade.batch.pipeline import Machines, run_batch
from tracegrade.evaluators import with_detectors
from tracegrade.grading import Grader
from tracegrade.importing import ImportSettings
from tracegrade.model.selection import Selection
from tracegrade.pricing import PriceList
from tracegrade.sources import find_parts

SPLITS, TRIES, FOUND = 200, 10, 8


def _share_of(change):
    """In so many of the conversations, at random."""
    draw = Random(0)
    return lambda share: lambda plan: change(plan) if draw.random() < share else None


def _using(share):
    return lambda plan: plan.tools.update(search=plan.tools["search"] + share)


_FACTORS = (1.1, 1.15, 1.2, 1.3, 1.4, 1.5, 2)
_SHARES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 1)
PLANTED = {
    "system_prompt": (_share_of(rewriting("$50", "$500")), _SHARES),
    "tools_offered": (_share_of(lambda plan: plan.tools.pop("refund")), _SHARES),
    "model": (_share_of(setting(model="large")), _SHARES),
    "tool_errors": (lambda share: setting(tool_failure={"search": share}), _SHARES[1:]),
    "tool_latency": (lambda factor: setting(tool_slowness={"search": factor}), _FACTORS),
    "run_errors": (lambda share: setting(run_failure=share), _SHARES),
    "cache_share": (lambda share: setting(cached=0.7 - share), _SHARES[1:]),
    "tool_use": (_using, _SHARES[1:]),
    "check": (lambda share: setting(check_failure=share), _SHARES[1:]),
    "model_calls": (lambda share: setting(extra_call=0.1 + share), _SHARES[3:]),
    "input_tokens": (lambda factor: scaling("input_tokens", factor), _FACTORS),
    "output_tokens": (lambda factor: scaling("output_tokens", factor), _FACTORS),
    "latency": (lambda factor: scaling("model_ms", factor), _FACTORS),
    "cost": (
        lambda factor: lambda plan: [scaling(f"{kind}_tokens", factor)(plan) for kind in ("input", "output")],
        _FACTORS,
    ),
    "feedback": (lambda share: setting(thumbs_down=share), _SHARES[3:]),
    "traffic_mix": (_share_of(lambda plan: plan.keys.update({"cloud.region": "eu-west"})), _SHARES[3:]),
}


def chance(source, where):
    selection = Selection(attributes=tuple(tuple(pair.split("=")) for pair in where))
    grading, facts = Grading(ImportSettings(selection=selection), grader=Grader(with_detectors())), FactRows()
    with run_batch(find_parts([source], selection), grading, [facts], Machines(1)) as batch:
        traffic = Traffic(facts.finish(batch.rows(facts)))
    silent = 0
    for seed in range(SPLITS):
        conversations = sorted(set(traffic.conversations))
        later = set(Random(seed).sample(conversations, len(conversations) // 2))
        runs = ([run for run, each in enumerate(traffic.conversations) if (each in later) == side] for side in (0, 1))
        changes = changes_between(Sides(traffic, *runs))
        silent += not changes
        for change in changes:
            print(seed, change.summary)
    print(f"Silent in {silent} of {SPLITS} splits of {len(traffic):,} runs.")


def smallest():
    for what, (plant, sizes) in PLANTED.items():
        for size in sizes:
            found = []
            for seed in range(TRIES):
                changes = explain_changes(World(seed).traffic(400, plant(size)), prices=PriceList(PRICES)).changes
                found += [change for change in changes if change.what == what][:1]
                if seed + 1 - len(found) > TRIES - FOUND:
                    break
            else:
                print(f"{what}: {size}, found in {len(found)} of {TRIES}, as in: {found[0].summary}", flush=True)
                break


def incidents(seed):
    first = leading = 0
    for name, incident in INCIDENTS.items():
        for releases in (True, False):
            traffic = World(f"{seed} {name}").traffic(400, incident.change, mix=incident.mix, releases=releases)
            found = [(it.what, it.name, it.where) for it in explain_changes(traffic, prices=PriceList(PRICES)).changes]
            first += incident[:3] in found[:1]
            leading += incident[:3] in found[:3]
            if incident[:3] not in found[:1]:
                print(name, "with releases" if releases else "without releases", found[:3])
    print(f"Of {2 * len(INCIDENTS)} incidents the cause is first in {first}, and among the first three in {leading}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["chance", "smallest", "incidents", "write"])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--where", action="append", default=[])
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--runs", type=int, default=100_000)
    given = parser.parse_args()
    if given.task == "chance":
        chance(given.path, given.where)
    elif given.task == "smallest":
        smallest()
    elif given.task == "incidents":
        incidents(given.seed)
    else:
        edit = only({"agent": "orders"}, lambda plan: [rewriting("$50", "$500")(plan), setting(cached=0)(plan)])
        write_traces(Path(given.path), World(0).runs(given.runs // 2, edit))
