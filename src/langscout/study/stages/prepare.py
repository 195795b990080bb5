"""Convert every corpus to one Parquet schema."""

from dataclasses import replace
from pathlib import Path

from langscout.config import paths
from langscout.config.workspace import Workspace
from langscout.core.files import write_json
from langscout.data.holdout import select_holdout_split
from langscout.data.parallel import read_parallel
from langscout.data.prepared import write_labelled, write_parallel
from langscout.data.readers import read_labelled
from langscout.study.specs import CorporaSpec


def run_stage(workspace: Workspace, spec: CorporaSpec) -> None:
    """Write `data/prepared/`."""
    root = workspace.root
    parse_warnings: dict[str, list[str]] = {}
    for entry in spec.labelled:
        for language, corpus in entry.corpora.items():
            splits = {}
            for split, file in corpus.files.items():
                data = read_labelled(Path(file), entry.task, options=corpus.options)
                parse_warnings[file] = data.warnings
                if corpus.holdout:
                    examples = select_holdout_split(data.examples, split)
                    data = replace(
                        data, examples=examples, lines=select_holdout_split(data.lines, split)
                    )
                splits[split] = data
            write_labelled(root / paths.get_labelled_path(entry.task.name, language), splits)
    write_json(root / paths.PARSE_WARNINGS, parse_warnings)

    write_json(root / paths.PARALLEL / "languages.json", list(spec.parallel))
    for language, parallel in spec.parallel.items():
        sentences = read_parallel(list(map(Path, parallel.files)), parallel.indexed)
        write_parallel(root / paths.get_parallel_path(language), sentences)
