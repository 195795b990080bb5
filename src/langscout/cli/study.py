"""The commands that operate on a study."""

from argparse import Namespace
from pathlib import Path

from langscout.cli.options import Subparsers, add_command


def add_commands(subparsers: Subparsers) -> None:
    """Add `export`, `init` and `prune`."""
    parser = add_command(subparsers, "export", run_export, supports_json=False)
    parser.add_argument("run", type=Path, help="a directory such as models/xlmr/pos/swa/seed0")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")

    parser = add_command(subparsers, "init", run_init, supports_json=False)
    parser.add_argument("directory", type=Path, metavar="DIR", help="a new or empty directory")

    parser = add_command(subparsers, "prune", run_prune, supports_json=False)
    parser.add_argument("--delete", action="store_true", help="delete the listed entries")
    parser.add_argument(
        "--unowned",
        action="store_true",
        help="in a shared store, include the entries whose use no existing study has recorded",
    )


def run_export(options: Namespace) -> None:
    """Write a study's checkpoint as a transformers model directory."""
    from langscout.training.export import export_checkpoint

    export_checkpoint(options.run, options.out)
    print(options.out)


def run_init(options: Namespace) -> None:
    """Create a study in a new directory."""
    from langscout.study.create import create_study

    create_study(options.directory)
    print(f"The study is in {options.directory}. Go there, and run `dvc repro`.")


def run_prune(options: Namespace) -> None:
    """List or delete the store entries that no study uses."""
    from langscout.config.workspace import open_study_workspace
    from langscout.study.prune import build_prune_plan, execute_prune_plan

    workspace = open_study_workspace()
    plan = build_prune_plan(workspace, options.unowned)
    for item in plan.unused:
        print(f"{item.size_bytes / 1e6:9.1f} MB  {item.path.name}  {item.description}")
    for reason, entry_count in plan.count_kept_entries().items():
        print(f"Kept {entry_count} entries: {reason}.")
    items = execute_prune_plan(workspace, plan) if options.delete else plan.unused
    total = f"{len(items)} items, {sum(item.size_bytes for item in items) / 1e6:.1f} MB"
    if options.delete:
        print(f"Deleted {total}. DVC's cache may hold the same files: see `dvc gc --help`.")
    else:
        print(f"Not in use: {total}. Nothing was deleted; add --delete to do that.")
