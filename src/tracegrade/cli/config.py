"""The config file. Everything in it is checked before any trace is read."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from tracegrade.cli.outputs import protect
from tracegrade.dialects import DIALECTS, AttributeMapping
from tracegrade.files.settings import construct, load_settings, path_in
from tracegrade.importing import ImportSettings
from tracegrade.model.errors import InputError, suggest
from tracegrade.model.selection import Selection
from tracegrade.pricing import PriceList

if TYPE_CHECKING:
    from tracegrade.acceptance import AcceptancePolicy
    from tracegrade.evaluators import Evaluator
    from tracegrade.grading import Grader
    from tracegrade.grading.golden import Golden
    from tracegrade.grading.timing import TimeLimits
    from tracegrade.model.cases import EvalCase

_DEFAULT_NAME = re.compile(r"\.?tracegrade\.ya?ml(\.txt)?", re.IGNORECASE)
"""With the ways in which people and Notepad name it."""


@dataclass
class _Keys:
    name: str = "tracegrade"
    cases: str | None = None
    unmatched_runs: Literal["grade", "skip"] = "grade"
    evaluators: list[str | dict[str, Any]] | None = None
    tags: list[str] | str | None = None
    run_span: str | None = None
    dialects: list[dict[str, Any]] | None = None
    prices: dict[str, dict[str, Any]] | None = None
    policy: dict[str, Any] | str | None = None
    trace_url: str | None = None
    check_timeout_s: Annotated[float, Meta(gt=0, le=86400)] | None = None


class Config:
    """Evaluators and cases load on first use, so that commands which only import do not run the user's checks."""

    def __init__(self, path: Path | None, settings: object) -> None:
        self._place = str(path)
        self._coverage: dict[str, float] = {}
        self._folder = path.parent if path else Path()
        self._keys = keys = construct(_Keys, settings, self._place)
        if keys.evaluators == []:
            raise InputError(f"{path}: evaluators is empty. Name a check, or leave the key out for the default ones.")
        self.name, self.trace_url = keys.name, keys.trace_url
        tags = keys.tags.split(",") if isinstance(keys.tags, str) else keys.tags or []
        mappings = [
            construct(AttributeMapping, it, f"{path}: dialects[{n}]") for n, it in enumerate(keys.dialects or ())
        ]
        try:
            dialects = (*(mapping.dialect() for mapping in mappings), *DIALECTS)
            self.importing = ImportSettings(dialects, keys.run_span, tuple(tag.strip() for tag in tags))
            if keys.trace_url is not None:
                from tracegrade.views.overview import TraceLinks

                TraceLinks(keys.trace_url)
            self.prices = PriceList(keys.prices)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        for settings in (it for entry in keys.evaluators or () if isinstance(entry, dict) for it in entry.values()):
            if keys.prices and isinstance(settings, dict) and isinstance(model := settings.get("model"), str):
                self.prices.expect(model)
        named = [keys.cases, keys.policy, *(_check_file(entry) for entry in keys.evaluators or ())]
        self.files = [path, *(path_in(self._folder, name) for name in named if isinstance(name, str))]
        """All that the config reads, which no output may replace."""

    def selecting(self, selection: Selection) -> ImportSettings:
        return replace(self.importing, selection=selection)

    @cached_property
    def evaluators(self) -> list["Evaluator"]:
        from tracegrade.evaluators import default_evaluators

        return self.named_evaluators or default_evaluators()

    @cached_property
    def named_evaluators(self) -> list["Evaluator"]:
        built: dict[str, Evaluator] = {}
        for index, entry in enumerate(self._keys.evaluators or ()):
            try:
                evaluator = self._evaluator(entry)
                if built.setdefault(evaluator.name, evaluator) is not evaluator:
                    raise InputError(f"two evaluators are called {evaluator.name}. Give one a name: of its own.")
            except InputError as error:
                raise InputError(f"{self._place}: evaluators[{index}]: {error}") from None
        return list(built.values())

    def _evaluator(self, entry: str | dict[str, Any]) -> "Evaluator":
        from tracegrade.cli.checks import load_check
        from tracegrade.evaluators import as_evaluator, build_evaluator

        if isinstance(entry, str):
            return build_evaluator(entry)
        if len(entry) != 1:
            raise InputError(f"expected one evaluator, found {', '.join(entry)}. Indent its settings under its name.")
        [(name, settings)] = entry.items()
        if name == "python":
            return as_evaluator(load_check(str(settings), self._folder))
        if isinstance(settings, dict) and "model" in settings and self._keys.prices:  # a judge
            settings = {"prices": self._keys.prices, **settings}
        return build_evaluator(name, settings)

    @cached_property
    def policy(self) -> "AcceptancePolicy":
        from tracegrade.acceptance import AcceptancePolicy

        names, given = [evaluator.name for evaluator in self.evaluators], self._keys.policy or {}
        if isinstance(given, str):
            policy = AcceptancePolicy.load(path_in(self._folder, given))
        else:
            every_check = {
                "checks": [{"evaluator": name, "min_coverage": self._coverage.get(name, 1.0)} for name in names]
            }
            policy = AcceptancePolicy.from_dict(every_check | given, f"{self._place}: policy")
        for check in policy.checks:
            if check.evaluator not in names:
                hint = suggest(check.evaluator, names)
                raise InputError(f"{self._place}: policy: {check.evaluator!r} is not among the evaluators. {hint}")
        return policy

    @cached_property
    def time_limits(self) -> "TimeLimits":
        from tracegrade.grading.timing import TimeLimits

        return TimeLimits(self._keys.check_timeout_s)

    @cached_property
    def grader(self) -> "Grader":
        from tracegrade.grading import Grader

        return Grader(self.evaluators, self.time_limits)

    @cached_property
    def golden(self) -> "Golden | None":
        if (cases := self.cases()) is None:
            return None
        from tracegrade.grading.golden import Golden

        return Golden(cases, keep_unmatched=self._keys.unmatched_runs == "grade")

    def cases(self, path: Path | None = None) -> list["EvalCase"] | None:
        """Those of the given file, or else of the one that the config names."""
        if path is None and self._keys.cases is None:
            return None
        from tracegrade.suite.golden import load_cases

        protect([path := path or path_in(self._folder, str(self._keys.cases))])
        return load_cases(path)

    def default_to_checks_of(self, cases: list["EvalCase"], *, replaying: bool) -> None:
        """Where the config names no evaluators, what the cases expect is checked beside the default checks."""
        from tracegrade.suite.golden.failures import checks_asked_for

        if not self.named_evaluators:
            asked, default = checks_asked_for(cases), {evaluator.name for evaluator in self.evaluators}
            added = {evaluator: share for evaluator, share in asked.items() if evaluator.name not in default}
            self._coverage = {evaluator.name: share for evaluator, share in added.items()}
            # A replayed tool fails when its recording did, whatever the agent does.
            self.evaluators = [it for it in (*self.evaluators, *added) if not replaying or it.name != "no_tool_errors"]


def _check_file(entry: str | dict[str, Any]) -> str | None:
    return str(entry["python"]).rpartition(":")[0] if isinstance(entry, dict) and "python" in entry else None


def load_config(path: Path | None) -> Config:
    """Of the file that --config names, or else of the one in the working folder."""
    if path is None:
        found = sorted(each for each in Path().iterdir() if _DEFAULT_NAME.fullmatch(each.name))
        if len(found) > 1:
            raise InputError(f"Both {found[0]} and {found[1]} are here. Remove one, or choose with --config.")
        config = Config(found[0], load_settings(found[0]) or {}) if found else Config(None, {})
    elif path == Path():
        raise InputError("--config is given no file name. Is a variable unset?")
    elif (settings := load_settings(path)) is None:
        raise InputError(f"{path} is empty. Leave out --config to use the default checks.")
    else:
        config = Config(path, settings)
    protect(config.files, private=False)
    return config
