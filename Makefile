PYTHON ?= python3
VENV ?= .venv
READY := $(VENV)/.installed

.PHONY: demo test check bench clean

demo: $(READY)
	$(VENV)/bin/tracegrade diagnose examples/incident --examples 1
	$(VENV)/bin/tracegrade explain examples/incident
	@echo
	@echo "To explore these runs in a browser: $(VENV)/bin/tracegrade ui examples/incident"

test: $(READY)
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

check:
	.ci/run

bench: $(READY)
	bash .ci/tools/agentevals.sh
	bash .ci/tools/multivon.sh
	$(VENV)/bin/python -m benchmarks.peers
	$(VENV)/bin/python -m benchmarks.interfaces
	$(VENV)/bin/python -m benchmarks.inputs
	$(VENV)/bin/python benchmarks/reports.py

clean:
	rm -rf $(VENV) .venv-ci out

$(READY): pyproject.toml
	@echo "Installing into $(VENV). This takes a minute or two."
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[test,server]'
	@touch $@
