VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
SUITS := -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))' 2>/dev/null
ACTIVATE := . .venv/bin/activate &&

.PHONY: install run test lint

install: .venv/installed

# The .pth file turns off telemetry for a bare `mlflow ui` too.
.venv/installed: .python-version pyproject.toml constraints.txt
	@$(PYTHON) $(SUITS) || { echo "Python $(VERSION) is needed. Install it, or name it: make PYTHON=/path/to/python" >&2; exit 1; }
	@test ! -d .venv || .venv/bin/python $(SUITS) || { echo ".venv is not on Python $(VERSION). Move or delete it." >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(ACTIVATE) python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(ACTIVATE) echo 'import os; os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")' \
		> "$$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/no_telemetry.pth"
	touch $@

run: install
	$(ACTIVATE) dvc repro

lint: install
	$(ACTIVATE) ruff check . && ruff format --check . && mypy && lint-imports

test: lint
	$(ACTIVATE) OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
