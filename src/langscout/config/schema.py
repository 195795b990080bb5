"""The schema of params.yaml. An unknown key or a value out of range is an error."""

from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from langscout.config.builtin import merge_catalogue
from langscout.config.fields import Count, DistinctList, Name, Names, Section, Seed, coerce_to_list
from langscout.config.recipes import RecipeEntry
from langscout.core.choices import format_unknown_choice
from langscout.core.devices import Device
from langscout.core.text_files import read_lines
from langscout.core.types import Precision, Sampling, Task, TaskKind, TrainConfig
from langscout.errors import UserError

FORMAT = 1
PARAMS_FILE = Path("params.yaml")

Mix = Literal["top1", "top3", "all", "affinity"]
PredictorInput = Literal["raw_text", "parallel_text", "language_code", "encoder"]


def _coerce_to_code_map(value: Any) -> Any:
    return value if isinstance(value, dict) else {str(x): x for x in coerce_to_list(value)}


def _require_known_format(version: int) -> int:
    if version > FORMAT:
        raise ValueError(f"{version} is from a later release of langscout. Upgrade langscout.")
    return version


class Training(Section):
    """Overrides of `TrainConfig`'s defaults."""

    learning_rate: Annotated[float, Field(gt=0)] | None = None
    warmup: Annotated[float, Field(ge=0, le=1)] | None = None
    batch_size: Count | None = None
    epochs: Count | None = None
    patience: Count | None = None
    max_length: Annotated[int, Field(ge=8)] | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    clip_norm: Annotated[float, Field(ge=0)] | None = None
    precision: Precision | None = None
    epoch_steps: Count | None = None
    layers: Count | None = None
    sampling: Sampling | None = None


class Limits(Section):
    """Caps on the number of sentences, and the seed of the samples."""

    train: Count | None = None
    dev: Count | None = None
    test: Count | None = None
    parallel: Annotated[int, Field(ge=4)] | None = None
    source_text: Count | None = None  # of a source's training sentences, those that predictors read
    nn_rank: Count = 1000
    seed: Seed = 0

    @property
    def max_source_lines(self) -> int | None:
        """The cap on a source's raw text: the smaller of `train` and `source_text`."""
        return min(filter(None, (self.train, self.source_text)), default=None)


class Mixes(Section):
    kinds: DistinctList[Mix] = Field(default_factory=list)
    task: Names = Field(default_factory=lambda: ["all"])
    model: Names = Field(default_factory=lambda: ["all"])
    steps: Count | None = None
    recipes: Names = Field(default_factory=list)  # quick, full, or keys of `Params.recipes`
    method: Literal["nn_rank", "scout"] = "nn_rank"  # the predictor that weights the sources


class Preset(Section):
    encoders: Names
    languages: Names
    corpora: Names
    parallel: Names
    limits: Limits = Field(default_factory=Limits)
    training: Training = Field(default_factory=Training)
    task_training: dict[Name, Training] = Field(default_factory=dict)  # overrides `training`


class EncoderEntry(Section):
    id: str
    revision: str = "main"
    shape: tuple[Count, Count] = (12, 768)  # layers and hidden size, for `plan`'s estimate
    seen: Names = Field(default_factory=list)
    unseen: Names = Field(default_factory=list)

    @property
    def coverage(self) -> dict[str, bool]:
        """Whether each listed language was in the pretraining data."""
        return dict.fromkeys(self.unseen, False) | dict.fromkeys(self.seen, True)


class TaskEntry(Section):
    kind: TaskKind
    labels: Annotated[Names, Field(min_length=1)]  # for spans, the entity types
    domain: str = "formal"

    @model_validator(mode="after")
    def _validate_labels(self) -> Self:
        if self.kind != "span" and len(self.labels) < 2:
            raise ValueError(f"a {self.kind} task needs at least two labels; got {self.labels}.")
        if self.kind == "span" and any(x == "O" or x[:2] in ("B-", "I-") for x in self.labels):
            raise ValueError("list the entity types alone, such as [PER, LOC], without O, B- or I-")
        return self

    def to_task(self, name: str) -> Task:
        """Return the task. Entity types are expanded to IOB2 tags."""
        labels = tuple(self.labels)
        if self.kind == "span":
            labels = ("O", *(prefix + entity for entity in labels for prefix in ("B-", "I-")))
        return Task(name, self.kind, labels)


class Origin(Section):
    """The location and the terms of a corpus's files."""

    files: str = ""
    dataset: str = ""  # a `datasets` id, in place of `files`; each language is a configuration
    revision: str | None = None
    # From langscout's code to the code in the corpus's paths.
    languages: Annotated[dict[Name, str], BeforeValidator(_coerce_to_code_map)]
    url: str | None = None
    folder: Name | None = None
    archive: Name | None = None
    synthetic: bool = False
    credit: str = ""
    licence: str = "not stated"
    commercial: bool = False  # whether `licence` allows commercial use

    @model_validator(mode="after")
    def _validate_location(self) -> Self:
        if bool(self.files) == bool(self.dataset):
            raise ValueError("give either `files` or `dataset`.")
        if self.files and "{language}" not in self.files and len(self.languages) > 1:
            raise ValueError("`files` needs {language}, since `languages` lists several.")
        if ".." in Path(self.files).parts:
            raise ValueError(f"`files` cannot hold `..`; got {self.files}.")
        if self.url and (not self.folder or not self.files or Path(self.files).is_absolute()):
            raise ValueError("`url` needs a `folder`, and `files` relative to it.")
        return self


class Splits(Section):
    """The corpus's name for each split."""

    train: Name = "train"
    dev: Name = "dev"
    test: Name = "test"

    @model_validator(mode="after")
    def _require_separate_test_split(self) -> Self:
        if self.test in (self.train, self.dev):
            raise ValueError("the test split cannot also be the train or the dev split.")
        return self


class Corpus(Origin):
    """A labelled corpus."""

    task: str
    targets_only: Names = Field(default_factory=list)
    label_map: dict[str, str] = Field(default_factory=dict)
    text_column: str | None = None  # a name, or a number from 1
    label_column: str | None = None
    sheet: str | None = None
    labels: Names | None = None  # the labels or entity types that it annotates; None: all
    splits: Splits = Field(default_factory=Splits)
    holdout: bool = False  # every tenth sentence of the train file is the dev split
    translated: bool = False  # it labels the sentences of a parallel corpus
    sentences: tuple[Count, Count, Count] = (5000, 500, 1000)  # by split, for `plan`'s estimate
    train_sizes: Count | dict[str, Count] = Field(default_factory=dict)  # exact, by language

    @model_validator(mode="after")
    def _validate_splits(self) -> Self:
        for language in self.targets_only:
            if language not in self.languages:
                raise ValueError(
                    format_unknown_choice("language in targets_only", language, self.languages)
                )
        if self.files and "{split}" not in self.files and {*self.languages} - {*self.targets_only}:
            raise ValueError("`files` needs {split}, for train, dev and test.")
        return self

    def get_split_name(self, split: str) -> str:
        """Return the `{split}` of the file that contains `split`: train, dev or test."""
        return str(getattr(self.splits, "train" if self.holdout and split == "dev" else split))

    def get_labels(self, task: Task) -> tuple[str, ...]:
        """Return the labels of `task` that this corpus annotates."""
        if self.labels is None:
            return task.labels
        if task.kind == "span":
            return tuple(x for x in task.labels if x == "O" or x[2:] in self.labels)
        return tuple(x for x in task.labels if x in self.labels)

    def get_train_size(self, language: str) -> int | None:
        """Return the declared number of training sentences of `language`, if there is one."""
        sizes = self.train_sizes
        return sizes.get(language) if isinstance(sizes, dict) else sizes


class Parallel(Origin):
    """A parallel corpus."""

    indexed: bool = False
    splits: Names = Field(default_factory=lambda: ["train", "dev", "test"])


class PredictorEntry(Section):
    """A custom predictor."""

    function: str
    direction: Literal["higher", "lower"] = "higher"  # which values predict better transfer
    inputs: DistinctList[PredictorInput] = Field(default=["raw_text"])
    description: str = ""

    @model_validator(mode="after")
    def _validate_function(self) -> Self:
        file, _, name = self.function.rpartition(":")
        if not (file.endswith(".py") and name.isidentifier()):
            raise ValueError(f"function must be inputs/FILE.py:FUNCTION; got {self.function!r}.")
        return self


class Params(Section):
    """The content of params.yaml, merged with the built-in catalogue."""

    format: Annotated[int, AfterValidator(_require_known_format)] = FORMAT
    preset: str
    task: Names = Field(default_factory=lambda: ["all"])
    model: Names = Field(default_factory=lambda: ["all"])
    languages: Names = Field(default_factory=lambda: ["all"])
    seeds: Annotated[DistinctList[Seed], Field(min_length=1)]
    training: Training = Field(default_factory=Training)
    mixes: Mixes = Field(default_factory=Mixes)
    recipes: dict[Name, RecipeEntry] = Field(default_factory=dict)
    ray: str | None = None
    lanes: Annotated[int, Field(ge=1, le=8)] = 3
    device: Device = "auto"
    presets: dict[Name, Preset]
    encoders: dict[Name, EncoderEntry]
    catalogue: bool = True  # whether the built-in tasks and corpora are included
    tasks: dict[Name, TaskEntry]
    corpora: dict[Name, Corpus]
    parallel: dict[Name, Parallel]
    predictors: dict[Name, PredictorEntry] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _validate_corpus_labels(self) -> Self:
        for name, corpus in self.corpora.items():
            task = self.tasks.get(corpus.task)
            if task and (unknown := [x for x in corpus.labels or () if x not in task.labels]):
                message = format_unknown_choice("label", unknown[0], task.labels)
                raise ValueError(f"corpora.{name}.labels: {message}")
        return self

    @model_validator(mode="after")
    def _reject_reserved_recipe_names(self) -> Self:
        if reserved := [name for name in self.recipes if name in ("source", *get_args(Mix))]:
            raise ValueError(f"recipes.{reserved[0]} is a reserved name. Rename the recipe.")
        return self

    def get_task(self, name: str) -> Task:
        """Return the task `name`, or raise `UserError` with the valid names."""
        if name not in self.tasks:
            raise UserError(format_unknown_choice("task", name, self.tasks))
        return self.tasks[name].to_task(name)

    def get_train_config(self, preset: str, task: str = "") -> TrainConfig:
        """Return the settings of `preset`, overridden by its `task_training` and by `training`."""
        entry = self.presets[preset]
        layers = entry.training, entry.task_training.get(task, Training()), self.training
        settings = (layer.model_dump(exclude_none=True).items() for layer in layers)
        return TrainConfig(**dict(chain.from_iterable(settings)))

    def get_label_map(self, task: str, file: Path) -> dict[str, str]:
        """Return the `label_map` of the corpus of `task` whose `files` match `file`, if any."""
        for corpus in self.corpora.values():
            pattern = corpus.files.replace("{language}", "*").replace("{split}", "*")
            if corpus.task == task and pattern and file.resolve().match(pattern):
                return corpus.label_map
        return {}


def load_params(path: Path = PARAMS_FILE) -> Params:
    """Read and validate a params.yaml.

    Args:
        path: The file.

    Returns:
        Its settings, merged with the built-in catalogue.

    Raises:
        UserError: The file is not YAML, or does not match the schema.
    """
    try:
        # YAML 1.2, as DVC reads it: 2e-5 is a number, and `no` is Norwegian.
        document = YAML(typ="safe").load("\n".join(read_lines(path)))
        return Params.model_validate(
            merge_catalogue(document) if isinstance(document, dict) else document
        )
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing"):
                message += f", not {problem['input']!r}."
            key = ".".join(map(str, problem["loc"]))
            problems.append(f"{key}: {message}" if key else message)
        raise UserError(f"{path}: {' '.join(problems)}") from error
