"""Which cases a run holds."""

from collections.abc import Callable, Mapping
from functools import cached_property

from harness.datasets.registry import Configuration, DatasetSpec
from harness.datasets.sizes import parse_reduction
from harness.exceptions import FraudbenchError
from harness.execution.tasks import Case
from harness.methods.registry import METHODS, SHORT_LIST, create_user_method
from harness.methods.spec import Family, MethodSpec
from harness.results.models import EXISTING_SCORE_FAMILY, CaseResult
from harness.session.request import RunRequest

_SELECTING_OPTIONS = frozenset({"datasets", "sizes", "methods"})


class CaseSelection:
    """The cases that the options select, and those of the baseline that the user's command line does not exclude.

    Parameters
    ----------
    baseline_cases : mapping of str to CaseResult
        The baseline's measured cases. Empty without a baseline.
    list_default_sizes : callable
        Returns the sizes of a dataset that declares none. It reads the table, so it is called only when needed.
    """

    def __init__(
        self,
        request: RunRequest,
        baseline_cases: Mapping[str, CaseResult],
        list_default_sizes: Callable[[DatasetSpec], tuple[str, ...]],
    ) -> None:
        self._settings = request.settings
        self._explicit_options = request.explicit_options
        self._baseline_cases = baseline_cases
        self._list_default_sizes = list_default_sizes
        has_selection = request.selects_tests or bool(_SELECTING_OPTIONS & self._settings.command_line_options)
        self._is_baseline_only = bool(baseline_cases) and not has_selection
        self._names_methods = request.filters_cases or "methods" in self._settings.origins
        self.table_errors: list[str] = []

    def uses_short_list(self, dataset: DatasetSpec) -> bool:
        """Return whether `dataset` runs the short list, by default at one size, in place of every method."""
        return dataset.origin == "user" and not (self._names_methods or self._is_baseline_only)

    @cached_property
    def cases(self) -> dict[str, Case]:
        """The selected cases by id."""
        cases = []
        if not self._is_baseline_only:
            for dataset in self._settings.datasets:
                methods = self._list_methods(dataset)
                if self.uses_short_list(dataset):
                    methods = [method for method in methods if method.name in SHORT_LIST or method.name not in METHODS]
                for size in self._select_sizes(dataset):
                    configuration = Configuration(dataset=dataset, size=size)
                    cases += [Case(configuration=configuration, method=method) for method in methods]
        # Only the command line can excuse a baseline's case: an edit to pyproject.toml must not hide a rename.
        excluded_ids = self.excluded_baseline_ids
        cases += [self._restore_case(case) for case in self._baseline_cases.values() if case.id not in excluded_ids]
        return {case.id: case for case in cases}

    @property
    def excluded_baseline_ids(self) -> frozenset[str]:
        """The baseline's cases that a dataset, size or method on the user's command line excludes."""
        return frozenset(case.id for case in self._baseline_cases.values() if self._is_excluded(case))

    @property
    def configurations(self) -> list[Configuration]:
        """The configurations of the selected cases."""
        return list({case.configuration.id: case.configuration for case in self.cases.values()}.values())

    @property
    def method_names(self) -> list[str]:
        """The methods of the selected cases."""
        return list(dict.fromkeys(case.method.name for case in self.cases.values()))

    @property
    def known_method_names(self) -> list[str]:
        """The methods that a finding may name, including factories that only the baseline names."""
        return list(dict.fromkeys([*self._settings.known_methods, *self.method_names]))

    @property
    def ungated_names(self) -> list[str]:
        """The user's tables and methods that do not run because the baseline lacks them."""
        if not self._is_baseline_only:
            return []
        selected_names = {*self.method_names, *(configuration.dataset.name for configuration in self.configurations)}
        user_names = [dataset.name for dataset in self._settings.datasets if dataset.origin == "user"]
        user_names += [method.name for method in self._settings.methods if method.family == Family.USER]
        user_names += [name for dataset in self._settings.datasets for name in dataset.score_columns]
        return [name for name in user_names if name not in selected_names]

    def find_case(self, dataset_name: str, size: str, method_name: str) -> Case | None:
        """Return a case for a finding, or None if the options filter it out. `-k` and `--lf` do not."""
        settings = self._settings
        selected_case = self.cases.get(f"{dataset_name}-{size}-{method_name}")
        if selected_case or self._is_baseline_only or (settings.sizes and size not in settings.sizes):
            return selected_case
        dataset = next((dataset for dataset in settings.datasets if dataset.name == dataset_name), None)
        if dataset is None:
            return None
        method = next((method for method in self._list_methods(dataset) if method.name == method_name), None)
        return Case(configuration=Configuration(dataset=dataset, size=size), method=method) if method else None

    def _list_methods(self, dataset: DatasetSpec) -> list[MethodSpec]:
        """Return the selected methods, and the dataset's score columns, which run whatever is selected."""
        return [*self._settings.methods, *(self._settings.known_methods[name] for name in dataset.score_columns)]

    def _select_sizes(self, dataset: DatasetSpec) -> tuple[str, ...]:
        if self._settings.sizes:
            return tuple(size for size in self._settings.sizes if not parse_reduction(size) or size in dataset.sizes)
        if dataset.sizes:
            return dataset.sizes
        try:
            sizes = self._list_default_sizes(dataset)
        except FraudbenchError as error:
            # The error matters only if one of the table's cases is to run, or nothing else is.
            self.table_errors.append(str(error))
            return ("full",)
        return sizes[-1:] if self.uses_short_list(dataset) else sizes

    def _is_excluded(self, case: CaseResult) -> bool:
        settings, options = self._settings, self._explicit_options
        if options & {"datasets", "table"} and case.dataset not in {dataset.name for dataset in settings.datasets}:
            return True
        if "sizes" in options and case.size not in settings.sizes:
            return True
        if case.family == EXISTING_SCORE_FAMILY:
            return False
        return "methods" in options and case.method not in {method.name for method in settings.methods}

    def _restore_case(self, case: CaseResult) -> Case:
        """Return the case that reproduces a baseline's result. It is skipped if its table or method is unknown."""
        unavailable_reason = None
        method = self._settings.known_methods.get(case.method)
        if method is None and case.factory:
            method = create_user_method(case.factory)
        if method is None:
            method = MethodSpec(name=case.method, family=Family.USER, estimator="")
            unavailable_reason = f"There is no method {case.method!r} any more."
        dataset = self._settings.known_datasets.get(case.dataset)
        if dataset and case.family == EXISTING_SCORE_FAMILY and case.method not in dataset.score_columns:
            unavailable_reason = f"{case.method!r} is no score column any more. Name it with --fraud-score-columns."
        if dataset is None:
            dataset = DatasetSpec(name=case.dataset, target="")
            unavailable_reason = (
                f"The table {case.dataset!r} is not known. Declare it in pyproject.toml, or pass --fraud-table."
            )
        configuration = Configuration(dataset=dataset, size=case.size)
        return Case(configuration=configuration, method=method, unavailable_reason=unavailable_reason)
