from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer


def make_model(seed: int) -> Pipeline:
    columns = make_column_transformer(
        (PowerTransformer(), ["amount", "months_insured"]), (OneHotEncoder(handle_unknown="ignore"), ["channel"])
    )
    return make_pipeline(columns, LogisticRegression(random_state=seed))
