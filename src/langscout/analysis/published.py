"""The transfer matrices that were published with NN-Rank, as evidence for scout."""

import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from langscout.config.workspace import Workspace
from langscout.core.languages import identify_language
from langscout.core.numeric import compute_nan_mean
from langscout.data.catalogue import Dataset, list_datasets
from langscout.data.download import Download, download_all
from langscout.predictors.distances import get_distances
from langscout.predictors.matrices import compare_profiles
from langscout.predictors.registry import SIZE, TRIGRAMS
from langscout.predictors.scout import Run
from langscout.predictors.scout_fit import Matrix
from langscout.predictors.texts import DEFAULT_LIMITS, describe_source, describe_target

DESCRIPTION_FILE = Path(__file__).parent / "assets" / "published.toml"
TREEBANK_PREFIX = "UD_"
TEXT_TASK = "topic"  # SIB-200, whose text stands in for corpora that the catalogue lacks
# NN-Rank trains on batches of 32. In steps times learning rate, langscout's presets do as much
# with half the sentences, and the size feature mostly measures that amount of training.
SIZE_FACTOR = 0.5


def load_published_matrices(workspace: Workspace) -> list[Matrix]:
    """Download and read the POS and NER matrices of XLM-R and of mBERT.

    A row is a training corpus. A column is a language of SIB-200, and holds the mean over that
    language's test sets.
    """
    description = tomllib.loads(DESCRIPTION_FILE.read_text("utf-8"))
    matrices = []
    for task, checksums in description["checksums"].items():
        for model, sha256 in checksums.items():
            file = description["files"].format(task=task, encoder=description["encoders"][model])
            download = Download(
                f"{description['url']}/{file}", f"{description['folder']}/{file}", sha256
            )
            with TemporaryDirectory() as directory:
                download_all([download], workspace.download_directory, Path(directory))
                table = pd.read_csv(Path(directory, download.path))
            scores = _pivot_scores(table, task).drop(
                columns=description["excluded"], errors="ignore"
            )
            sizes = description["sizes"][task]
            matrices.append(_build_matrix(workspace, task, model, scores.loc[list(sizes)], sizes))
    return matrices


def _pivot_scores(table: pd.DataFrame, task: str) -> pd.DataFrame:
    """Return scores as fractions, indexed by training corpus and test corpus."""
    tests = table[table.eval_file.str.endswith("test")]
    names = {
        x: tests[x].str.replace(r"(-ud-|_)(train|test)$", "", regex=True)
        for x in tests.filter(like="_file")
    }
    scores = tests.accuracy if task == "pos" else tests.f1 / 100
    return scores.groupby([names["train_file"], names["eval_file"]]).mean().unstack()


def _build_matrix(
    workspace: Workspace, task: str, model: str, scores: pd.DataFrame, sizes: dict[str, int]
) -> Matrix:
    stand_ins = list_datasets(workspace, TEXT_TASK)
    treebanks = {
        dataset.origin.files.partition("-")[0]: dataset
        for dataset in list_datasets(workspace, task).values()
        if dataset.corpus.startswith(TREEBANK_PREFIX) and not isinstance(dataset.origin, Path)
    }

    def get_language(corpus: str) -> str:
        code = "nn" if corpus == "no_nynorsk" else corpus.partition("_")[0]
        return identify_language(code, stand_ins.keys())

    def find_text(corpus: str) -> Dataset:
        """Return the treebank itself, another in its language, or SIB-200's train split."""
        language = get_language(corpus)
        others = (x for x in treebanks.values() if x.language == language and x.is_trainable)
        return treebanks.get(corpus) or next(others, None) or stand_ins[language]

    by_target = scores.T.groupby(get_language).mean().T
    by_target = by_target[[x for x in by_target.columns if x in stand_ins]]
    targets = tuple(by_target.columns)
    collection = "UD" if task == "pos" else "WikiANN"
    runs = tuple(
        Run(
            task,
            get_language(x),
            treebanks[x].corpus if x in treebanks else f"{collection} {x}",
            model,
            size,
        )
        for x, size in sizes.items()
    )
    languages = [run.language for run in runs]
    # Against SIB-200's train split, a target's text must not hold the same sentences.
    texts = (
        describe_target(workspace, task if treebanks else TEXT_TASK, x, DEFAULT_LIMITS)
        for x in targets
    )
    values = get_distances(languages, targets) | {
        TRIGRAMS: compare_profiles(
            [describe_source(find_text(x), DEFAULT_LIMITS) for x in sizes],
            [text.data for text in texts if text],
        ),
        SIZE: np.outer(list(sizes.values()), np.full(len(targets), SIZE_FACTOR)),
    }
    is_same_language, all_scores = np.equal.outer(languages, targets), by_target.to_numpy()
    return Matrix(
        f"NN-Rank's published {collection} scores",
        runs,
        targets,
        np.where(is_same_language, np.nan, all_scores),
        values,
        compute_nan_mean(np.where(is_same_language, all_scores, np.nan), axis=1),
        TREEBANK_PREFIX if treebanks else None,
    )
