"""What a user would otherwise build: LightGBM on the suite's summaries of each history."""

import numpy as np

from benchmarks.common import suite_module


class Peer:
    """Five models, as an ensemble with out-of-fold errors needs, with the suite's settings."""

    def __init__(self, frame, horizon):
        from lightgbm import LGBMRegressor

        self.suite, _ = suite_module()
        self.horizon = horizon
        inputs = self.inputs(frame)
        target = (frame.groupby("unit")["cycle"].transform("max") - frame["cycle"]).clip(upper=horizon).to_numpy()
        rows = np.random.default_rng(0).permutation(len(frame))[: self.suite.PEER_ROWS]
        settings = {"n_estimators": 300, "learning_rate": 0.03, "num_leaves": 24, "max_bin": 63, "verbose": -1}
        settings |= {
            "extra_trees": True,
            "colsample_bytree": 0.3,
            "min_child_samples": np.clip(len(rows) // 100, 2, 40),
        }
        self.models = [
            LGBMRegressor(random_state=seed, **settings).fit(inputs[rows], target[rows]) for seed in range(5)
        ]

    def inputs(self, frame):
        return self.suite.summaries(frame.rename(columns={"cycle": "time"}).assign(failed=0), self.horizon)

    def predict(self, frame):
        """Every row, by one of the models, features included."""
        return self.models[0].booster_.predict(self.inputs(frame))
