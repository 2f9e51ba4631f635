PYTHON ?= python3
HOST ?= 127.0.0.1
PORT ?= 3000

MODELS := models
BIN := .venv/bin
EXTRAS := train,ja,ray,spacy,presidio,openvino,webgpu,dev
# An older wheel is better than a newer release that would need a compiler.
PIP_INSTALL := $(BIN)/pip install --prefer-binary -c constraints.txt
# uv reads none of pip's settings, and would miss a local build of torch.
UV_INSTALL := $(BIN)/uv pip install --quiet $(addprefix --find-links ,$(PIP_FIND_LINKS))

export BENTOML_DO_NOT_TRACK := true

.PHONY: serve install prefill vulkan builtin student test test-real test-environments test-gpu lint

serve: .venv/.serves
	$(BIN)/bentoml serve --host $(HOST) --port $(PORT)

install: .venv/.installed

# Fills .venv by uv, so that the slower pip has only to check it: make prefill && make install
prefill: | .venv/bin/pip
	$(PIP_INSTALL) uv
	$(UV_INSTALL) --python .venv -c constraints.txt -e '.[$(EXTRAS)]'

# Mesa's software Vulkan driver, on which the tests of WebGPU also run fp16. Debian 12's is too old.
vulkan:
	micromamba create --quiet --yes --prefix ./.vulkan --channel conda-forge mesa-lavapipe=26.2 > /dev/null

# The built-in models, from the public corpora to the files in the package: make builtin CORPORA=DIR
builtin: install
	$(MAKE) -f recipes/builtin/Makefile

# A cascade for your own text, as models/fast: make student TEXTS=FILE [DEV=LABELLED_FILE]
student: install $(MODELS)/samples.jsonl
	$(if $(TEXTS),,$(error set TEXTS to a file of your own text))
	$(BIN)/surespan distill default --texts "$(TEXTS)" $(if $(DEV),--dev "$(DEV)") \
		--out $(MODELS)/fast-run --resume $(OPTIONS)
	$(BIN)/surespan export $(MODELS)/fast-run --data "$(or $(DEV),$(MODELS)/samples.jsonl)" \
		--out $(MODELS)/fast $(filter --overwrite,$(OPTIONS))

# A process for each core, as the tests' small models gain nothing from threads. GPUs are hidden.
test: install
	OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES=-1 \
		$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

# Downloaded models: the README's commands, the default bundle and its figures on CoNLL-2003.
test-real: install
	$(BIN)/pytest -m 'hub and not gpu'

# The wheel alone, on its lowest dependencies, with [eval] and with [optimum], each on its own;
# and whether each extra resolves for each platform.
test-environments: install .venv-optimum/.installed
	rm -rf build dist .venv-base .venv-lowest .venv-eval
	$(BIN)/python -m build --wheel --installer uv > /dev/null
	$(PYTHON) -m venv .venv-base
	$(UV_INSTALL) --python .venv-base -c constraints.txt dist/*.whl
	$(PYTHON) -m venv --without-pip .venv-lowest
	$(UV_INSTALL) --python .venv-lowest --resolution lowest-direct -r pyproject.toml dist/*.whl
	$(PYTHON) -m venv --without-pip .venv-eval
	$(UV_INSTALL) --python .venv-eval -c constraints.txt "$$(echo dist/*.whl)[eval]"
	$(BIN)/pytest -m environments

test-gpu: install
	$(PIP_INSTALL) -e '.[gpu]'
	$(BIN)/pytest -m gpu

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Either file alone has too few entities to show that int8 is good enough.
$(MODELS)/samples.jsonl: samples/train.jsonl samples/dev.jsonl
	mkdir -p $(MODELS)
	cat $^ > $@

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("surespan needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.serves: pyproject.toml constraints.txt | .venv/bin/pip
	$(PIP_INSTALL) --no-compile -e .
	touch $@

.venv/.installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(PIP_INSTALL) -e '.[$(EXTRAS)]'
	touch $@ .venv/.serves

.venv-optimum/.installed: pyproject.toml constraints-optimum.txt | install
	$(PYTHON) -m venv --without-pip .venv-optimum
	$(UV_INSTALL) --python .venv-optimum -c constraints-optimum.txt -e '.[optimum]'
	touch $@
