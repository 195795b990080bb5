"""Run one stage of dvc.yaml: python stages/run.py STAGE. See langscout.study.stages."""

import sys
from importlib.util import find_spec
from pathlib import Path

# Under `dvc exp run --temp`, this is the experiment's snapshot of the code. It must come before
# an editable install, which points to the live checkout.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

if __name__ == "__main__":
    if not all(map(find_spec, ["langscout", "lang2vec", "torch"])):
        sys.exit(f"{sys.executable} lacks langscout. Activate its environment, and try again.")

    from langscout.core.entrypoint import run_process
    from langscout.study.runner import main

    run_process(lambda: main(sys.argv[1]))
