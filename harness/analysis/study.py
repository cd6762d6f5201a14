"""The numbers that stand for the study's qualitative terms in the built-in findings."""

TIE_AUC_MARGIN = 0.01
# The distance from a collapsed student's AUC up to its plain booster's.
COLLAPSE_AUC_LOSS = 0.10
FAR_HIGHER_RECALL_GAIN = 0.10
