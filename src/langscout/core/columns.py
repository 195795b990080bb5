"""The columns of the tables that a study writes and `analyze` reads."""

PAIR_COLUMNS = ["model", "task", "source", "target"]
MIX_KEY_COLUMNS = ["model", "task", "mix", "target"]
SCORE_COLUMNS = [*PAIR_COLUMNS, "seed", "score", "flag"]
PREDICTOR_COLUMNS = [*PAIR_COLUMNS, "predictor", "value"]
MIX_COLUMNS = [*MIX_KEY_COLUMNS, "seed", "steps", "score"]
