PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
BENCHMARKS ?= $(filter-out %pictures,$(subst /,.,$(patsubst benchmarks/%.py,%,\
	$(shell grep -rl --include='*.py' --exclude-dir=results --exclude='rival*' '__main__' benchmarks | sort))))

.PHONY: install demo test lint format docs bench browser

install: $(READY)

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[all,dev]"
	touch $@

demo: install
	$(BIN)/picksort demo

# Two test processes of one thread each are faster than one process of two.
test: install browser
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

# The page's tests drive Chromium: the system's, or else Playwright's own.
browser: install
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qqy --no-install-recommends chromium; } \
		|| $(BIN)/playwright install chromium

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

docs: install
	$(BIN)/python -m tests.command_reference > docs/commands.md
	$(BIN)/python -m tests.python_reference > docs/python-reference.md

bench: install
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit 1; done
