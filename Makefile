PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv
TRAIN := $(BIN)/python -m ccjax.train
BENCHMARKS ?= lookup table_build sweeps training closed_loop tuning tracing commands driver scale

.PHONY: run test lint setup llvm pins pretrain rivals results figures bench

run: setup
	$(TRAIN) +exp=raytrace

# Tests start many commands, which would each compile the source if Python may not cache it.
test: setup llvm
	$(BIN)/python -m compileall -q ccjax raytrace
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuilds the weights of the adaptive tracker from simulation. It resumes if it is cut off.
pretrain: setup llvm
	$(BIN)/python -m ccjax.pretraining outputs/pretrain
	cp outputs/pretrain/weights.safetensors ccjax/trackers/adaptive/

# Tunes the rivals that need no survey, on the same simulated sites.
rivals: setup llvm
	$(BIN)/python -m ccjax.pretraining.rivals outputs/rivals
	cp outputs/rivals/online_rivals.json ccjax/evaluation/

# DEEPSENSE is a folder with scenarios 1, 2, 4, 6 and 8.
results: setup llvm
	$(BIN)/python benchmarks/results $(DEEPSENSE)

# The paper's Fig. 4, 5 and 6; 7 and 8; 9; and 11.
figures: setup
	$(TRAIN) +exp=compare overwrite=true all_in=false hydra.run.dir=outputs/figures/compare
	$(TRAIN) +exp=timeliness overwrite=true hydra.run.dir=outputs/figures/timeliness
	$(TRAIN) +exp=configuration overwrite=true hydra/launcher=joblib hydra.sweep.dir=outputs/figures/configuration
	$(TRAIN) +exp=field overwrite=true hydra.run.dir=outputs/figures/field
	$(TRAIN) +exp=field tracker=adaptive overwrite=true hydra.run.dir=outputs/figures/field-adaptive

bench: setup llvm
	$(UV) pip install --quiet --python .venv --constraints constraints.txt --group bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py; done

setup: .venv/.synced

.venv/.synced: .python-version pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --clear .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraints constraints.txt \
		--group dev --editable '.[hardware,sweeps]'
	touch $@

pins: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --python-version 3.14 --all-extras --group dev \
		--no-annotate --custom-compile-command 'make pins' pyproject.toml --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

# Only ray tracing needs LLVM. Without apt, the last line says what to install.
llvm: setup
	@if ! $(BIN)/python -m ccjax.raytrace.llvm 2>/dev/null && command -v apt-get >/dev/null; then \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$sudo apt-get update -qq; \
		for version in 19 20 18 17; do $$sudo apt-get install -y -qq libllvm$$version && break; done; \
	fi
	@$(BIN)/python -m ccjax.raytrace.llvm
