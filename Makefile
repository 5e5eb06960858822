# The tests need h5py, which has no build for Python 3.15 yet.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin
FOLDERS := sim live report decoder encoder sensing channel files base

.PHONY: install demo test test-accuracy test-docs test-firmware lint benchmark clean

install: .venv/installed .venv/kernels

.venv/installed: pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# Numba's cache misses a change to a kernel that is called from another file.
.venv/kernels: $(shell grep -rl --include='*.py' '_kernel' $(FOLDERS)) | .venv/installed
	find $(FOLDERS) -name '*.nb[ic]' -delete
	touch $@

demo: install
	mkdir -p build/demo
	$(BIN)/python -c "import numpy, pywt.data; numpy.save('build/demo/ecg.npy', pywt.data.ecg())"
	$(BIN)/signloop run build/demo/ecg.npy --sample-rate 360 --frame 256 --bits 512 --block 512 \
		--output build/demo/out.csv --plot build/demo/ecg.png

test: install .venv/installed-test
	$(BIN)/python -m compileall -q api $(FOLDERS)  # once, for the many processes that tests start
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not (accuracy or firmware or snippets)'

test-accuracy: install .venv/installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m accuracy

test-docs: install .venv/installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m snippets

test-firmware: install .venv/installed-test
	$(BIN)/pytest -m firmware

# mypy and import-linter need the folders laid out as they install.
lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -R api build/lint/signloop && cp -R $(FOLDERS) build/lint/signloop
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy signloop
	cd build/lint && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

benchmark: install
	$(BIN)/python benchmarks/targets.py

clean:
	rm -rf .venv build *.egg-info
