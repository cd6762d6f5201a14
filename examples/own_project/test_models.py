from harness import finding


def test_case(fraud_case):
    fraud_case.run()


@finding("claims-full")
def test_ours_keeps_up(at):
    """Our model is at most 0.01 AUC behind XGBoost."""
    return at.auc("ours") - at.auc("XGB_default") >= -0.01
