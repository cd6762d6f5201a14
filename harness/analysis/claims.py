"""Claims, and their combination with a correction for multiple comparisons."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NoReturn

ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A statement about estimates, with the evidence for and against it. Comparing an `Estimate` creates one.

    Attributes
    ----------
    text : str
        The measured values and what was claimed about them.
    is_satisfied : bool
        Whether the point estimate satisfies the statement.
    p_for, p_against : float
        Two-sided p-values. Each is below 0.05 when the 95% interval lies wholly on its side of the claimed bound.
    """

    text: str
    is_satisfied: bool
    p_for: float
    p_against: float

    @property
    def verdict(self) -> Literal["reproduced", "contradicted", "inconclusive"]:
        """What the 95% interval shows."""
        if self.p_against < ALPHA:
            return "contradicted"
        return "reproduced" if self.p_for < ALPHA else "inconclusive"

    def __bool__(self) -> NoReturn:
        raise TypeError("A claim has no truth value. Return or yield it from the finding.")


def _get_weakness(claim: Claim) -> tuple[bool, float, float]:
    return not claim.is_satisfied, claim.p_for, -claim.p_against


def _list_claims(claims: Iterable[Claim]) -> list[Claim]:
    claim_list = list(claims)
    if not claim_list:
        raise ValueError("`claims` is empty. At least one claim is required.")
    return claim_list


def all_of(claims: Iterable[Claim]) -> Claim:
    """Return the claim that all of `claims` hold.

    It is reproduced if all are, and contradicted if any is after Holm's correction.

    Parameters
    ----------
    claims : iterable of Claim
        At least one.
    """
    claims = _list_claims(claims)
    if len(claims) == 1:
        return claims[0]
    # The first step of Holm's procedure decides whether any hypothesis is rejected.
    p_against = min(1.0, len(claims) * min(claim.p_against for claim in claims))
    if p_against < ALPHA:
        example = f"Most clearly against: {min(claims, key=lambda claim: claim.p_against).text}"
    else:
        example = f"Weakest: {max(claims, key=_get_weakness).text}"
    reproduced_count = sum(claim.verdict == "reproduced" for claim in claims)
    return Claim(
        text=f"{reproduced_count} of {len(claims)} comparisons hold. {example}",
        is_satisfied=all(claim.is_satisfied for claim in claims),
        p_for=max(claim.p_for for claim in claims),
        p_against=p_against,
    )


def any_of(claims: Iterable[Claim]) -> Claim:
    """Return the claim that at least one of `claims` holds.

    It is reproduced if any is after Holm's correction, and contradicted if all are.

    Parameters
    ----------
    claims : iterable of Claim
        At least one.
    """
    claims = _list_claims(claims)
    strongest = min(claims, key=_get_weakness)
    return Claim(
        text=strongest.text,
        is_satisfied=strongest.is_satisfied,
        p_for=min(1.0, len(claims) * strongest.p_for),
        p_against=max(claim.p_against for claim in claims),
    )
