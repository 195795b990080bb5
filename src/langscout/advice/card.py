"""The model card of `langscout train`: what was used, under which licences, and how it scored."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from langscout.advice.answer import Ranking
from langscout.advice.request import Request
from langscout.advice.training_runs import Trained, TrainingRun
from langscout.core.languages import are_related_varieties, get_language_name
from langscout.core.types import EncoderSpec
from langscout.training.usage_example import render_usage_example

TEMPLATE_FILE = Path(__file__).parent / "assets" / "model_card.md"


@dataclass(frozen=True)
class CardFacts:
    """The inputs of a run.

    Attributes:
        origins: The file name or the credit of the target's `text`, `parallel` text and `labels`.
    """

    request: Request
    encoder: EncoderSpec
    layer_count: int | None
    seed: int
    run: TrainingRun
    ranking: Ranking
    origins: Mapping[str, str]


def render_model_card(facts: CardFacts, trained: Trained) -> str:
    """Return the Markdown of the card, with the Hugging Face Hub's metadata."""
    from huggingface_hub import ModelCard, ModelCardData

    request, task, run = facts.request, facts.request.task, facts.run
    is_local = Path(facts.encoder.id).is_dir()
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag=("text" if task.kind == "sentence" else "token") + "-classification",
        language=[request.target[:3] if "_" in request.target else request.target],
        base_model=None if is_local else facts.encoder.id,
    )
    datasets = [request.sources[name] for name in run.shares]
    target_data = list(_describe_target_data(facts, trained))
    terms = [*(dataset.credit for dataset in datasets), *target_data]
    card = ModelCard.from_template(
        metadata,
        template_str=TEMPLATE_FILE.read_text("utf-8"),
        escape=_escape_markdown,
        get_language_name=get_language_name,
        facts=facts,
        trained=trained,
        task=task,
        target=_escape_markdown(get_language_name(request.target)),
        base_model=Path(facts.encoder.id).resolve().name if is_local else facts.encoder.id,
        datasets=datasets,
        user_files=[x.origin.name for x in datasets if isinstance(x.origin, Path)],
        related=[x for x in datasets if are_related_varieties(x.language, request.target)],
        target_data=target_data,
        is_non_commercial=any("-NC" in text for text in terms),
        stages=[
            (stage, entry.result)
            for stage, entry in zip(run.stages, run.entries, strict=True)
            if entry.result["flag"] != "skipped"
        ],
        usage_example=render_usage_example(task),
    )
    return str(card).rstrip() + "\n"


def _describe_target_data(facts: CardFacts, trained: Trained) -> Iterator[str]:
    data, origins = facts.run.data, facts.origins
    text_stages = [name for name in ("adapt", "self_train") if name in trained.stages]
    parallel_stages = [
        name
        for name in ("adapt", "project", "self_train")
        if name in trained.stages
        and (name != "self_train" or facts.request.task.kind != "sentence")
    ]
    for kind, sentences, origin, stages in (
        ("Raw text", data.text, "text", text_stages),
        ("Parallel text", data.parallel, "parallel", parallel_stages),
        ("Labels", data.labelled, "labels", ["few_shot"]),
    ):
        if sentences and stages:
            purpose = " and ".join(stages)
            yield f"{kind}, for {purpose}: {len(sentences):,} sentences of {origins[origin]}"


def _escape_markdown(text: str) -> str:
    # An underscore inside a word is not emphasis.
    return re.sub(r"([\\`*\[\]<>|&#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))
