"""What a user wants a deployed model to achieve."""

from dataclasses import dataclass

DEFAULT_FPR = 0.01
SELECTION_METRIC_NAMES = ("recall", "value_recall", "net_savings", "average_precision", "roc_auc")


@dataclass(frozen=True, kw_only=True)
class DecisionPolicy:
    """The options that turn scores into a recommendation. None means that the option was not given.

    Attributes
    ----------
    metric : str or None
        What the recommendation maximizes. The default is `recall`.
    fpr, alerts_per_day : float or None
        The operating point. With neither, it is `DEFAULT_FPR`.
    review_cost : float or None
        The cost of one alert. Net savings are reported only if it is given.
    fraud_cost : float or None
        The cost of a missed fraud on top of its amount.
    """

    metric: str | None = None
    fpr: float | None = None
    alerts_per_day: float | None = None
    review_cost: float | None = None
    fraud_cost: float | None = None

    def describe_missing_input(self, *, has_amounts: bool, has_times: bool) -> str | None:
        """Return a sentence on the first option that lacks an input, or None if all can be applied.

        Parameters
        ----------
        has_amounts : bool
            Whether the table has an amount column.
        has_times : bool
            Whether it has a time column with a unit.
        """
        if self.alerts_per_day is not None and not has_times:
            return (
                "--fraud-alerts-per-day needs a time column that holds dates. "
                "Name one with --fraud-time, or use --fraud-fpr."
            )
        if self.metric == "value_recall" and not has_amounts:
            return "--fraud-metric=value_recall needs an amount column. Name one with --fraud-amount."
        if self.review_cost is None:
            if self.metric == "net_savings":
                return "--fraud-metric=net_savings needs the cost of one alert. Give it with --fraud-review-cost."
            if self.fraud_cost:
                return "--fraud-fraud-cost applies to net savings, which also need --fraud-review-cost."
        elif not has_amounts and not self.fraud_cost:
            return (
                "--fraud-review-cost needs the value of a caught fraud. "
                "Name an amount column with --fraud-amount, or give --fraud-fraud-cost."
            )
        return None
