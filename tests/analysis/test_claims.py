import pytest

from harness import Claim, Estimate, all_of, any_of

SUPPORTED = Claim(text="supported", is_satisfied=True, p_for=0.02, p_against=1)
REFUTED = Claim(text="refuted", is_satisfied=False, p_for=1, p_against=0.03)


@pytest.mark.parametrize(
    ("combine", "claims", "verdict", "is_satisfied"),
    [
        (all_of, [SUPPORTED] * 3, "reproduced", True),
        (all_of, [REFUTED], "contradicted", False),
        (all_of, [REFUTED, SUPPORTED, SUPPORTED], "inconclusive", False),
        (any_of, [REFUTED, SUPPORTED], "reproduced", True),
        (any_of, [REFUTED, REFUTED, SUPPORTED], "inconclusive", True),
        (any_of, [REFUTED] * 3, "contradicted", False),
    ],
)
def test_combined_claim_applies_holm_correction(combine, claims, verdict, is_satisfied):
    claim = combine(claims)
    assert (claim.verdict, claim.is_satisfied) == (verdict, is_satisfied)


@pytest.mark.parametrize("combine", [all_of, any_of])
def test_combined_claim_rejects_empty_input(combine):
    with pytest.raises(ValueError, match="At least one claim"):
        combine([])


def test_claim_cannot_be_asserted():
    with pytest.raises(TypeError, match="Return or yield"):
        assert Estimate.from_values("a", [1, 2]) > 0
