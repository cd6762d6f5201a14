"""scikit-learn estimators over the model libraries."""
