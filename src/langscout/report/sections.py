"""The page's outline: each section's text, figures and tables."""

from typing import NamedTuple

from langscout.predictors.registry import CKA, HEADLINE


class Section(NamedTuple):
    anchor: str
    title: str
    text: str
    figure_kinds: tuple[str, ...]
    captions: dict[str, str]  # by table name


SECTIONS = (
    Section(
        "transfer",
        "Transfer",
        "A model is fine-tuned on the source and scored on the target, in points out of 100. "
        "In-language scores are a sanity check: they enter no correlation and no ranking.",
        ("transfer",),
        {
            "transfer": "Mean scores: in-language, from the best source, and from any source",
            "failed_runs": "Fine-tunes that collapsed to one label or had a NaN loss",
            "seeds": "The standard deviation over seeds, and its bounds on top-1 and regret",
        },
    ),
    Section(
        "selection",
        "Choosing a source",
        "Regret is the best source's score minus that of the source that a predictor chooses. "
        "The baselines choose at random, by training-set size, and by a source's mean score on "
        "the other targets. Intervals resample the targets.",
        ("overall", "regret"),
        {
            "overall": f"Means over all models and tasks; a change is relative to {HEADLINE}",
            "selection": "Top-1, top-3, regret and NDCG@3 (the paper's Table 8); random is K/(N-1)",
            "definitions": "Each predictor's definition, and whether higher or lower ranks first",
        },
    ),
    Section(
        "mixes",
        "Recipes and mixes",
        "A recipe, or a mix of sources, trains one model for each target without that target's "
        "labels. The gain is over the best single source in hindsight, and its interval resamples "
        "the targets. A recipe has its own training settings and may use unlabelled target text, "
        "so its gain is not due to the choice of sources alone.",
        ("mixes",),
        {
            "mixes": "Mean scores of each recipe or mix, scout's first choice and the best source",
            "mix_targets": "Each recipe or mix against the best source, by target",
        },
    ),
    Section(
        "correlations",
        "Correlations",
        "A correlation over all pairs largely reflects how easy each target is; the one within a "
        "target compares its sources alone. Intervals resample languages. Stars follow the paper, "
        "whose p treats pairs as independent (* 0.05, ** 0.01, *** 0.001). Prefer p_permutation, "
        "which permutes languages, and p_holm, which corrects it for a cell's several predictors.",
        ("correlations",),
        {
            "metric_summary": "Each predictor over the model-task cells (Table 5)",
            "correlations": "Every model, task and predictor (Tables 11-13)",
            "differences": "One predictor minus another, signed by direction; 95% intervals",
            "uriel": "Embedding metrics against URIEL, whose distances are negated (Table 7)",
            "domains": "Mean rho on formal text and on tweets (Table 15)",
            CKA: "CKA (Table 16)",
            "model_summary": "Each model over the embedding metrics and the tasks (Table 17)",
        },
    ),
    Section(
        "similarity",
        "Similarity",
        "The predictor's value for each pair, and the pairs' scores against it.",
        ("similarity", "scatter"),
        {"intercorrelations": "The metrics' correlations with each other (Table 14)"},
    ),
    Section(
        "pooling",
        "Pooling the models",
        "Encoders differ in the scale of their similarities and in their scores, so the pooled "
        "regression line (dashed) can have the opposite slope to each model's (the paper's "
        "Figure 1). A flip is significant if the 95% intervals of the pooled rho and of the "
        "models' mean rho both exclude 0.",
        ("simpson",),
        {"pooled": "Pooled and per-model correlations (Table 6)"},
    ),
    Section(
        "layers",
        "Layers",
        "The paper computes its metrics from the last layer only. These are for each layer.",
        ("layers",),
        {"layers": "Each metric's correlation with transfer, by layer"},
    ),
    Section(
        "pretraining",
        "Pretraining coverage",
        "Each encoder's languages are read from params.yaml, by the model's name.",
        (),
        {
            "pretraining": "Seen against unseen targets and sources (Tables 18-19)",
            "coverage": "Languages seen in pretraining (Table 9)",
            "readability": "The unknown-token rate and subwords per word in the parallel text",
        },
    ),
    Section(
        "paper",
        "Comparison with the paper",
        "The published figures are those of Idris, Mitra and Eiselen (arXiv 2601.03168), who "
        "trained on the full corpora and took their metrics from FLORES-200.",
        (),
        {"paper": "Measured and published values, for each encoder that has both"},
    ),
)
