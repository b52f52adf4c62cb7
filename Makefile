# make install [PREFIX=DIR]   build, and install a tree that can be moved
# make demo                   set up, build and run an example on 4 ranks
# make test                   set up, build and run every test but the long ones
# make soak                   the long ones
# make packages               a tarball, a .deb and a wheel, in target/packages
# make man                    bring the generated parts of the manual pages up to date
# make lint                   formats, lints and types
#
# PROFILE is release, quick (optimized a little, with assertions) or dev.

PREFIX ?= /usr/local
export PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= $(CURDIR)/target
export TEST_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/obelia
export TEST_PREFIX ?= $(CARGO_TARGET_DIR)/install

BUILD = $(CARGO_TARGET_DIR)/$(PROFILE:dev=debug)
ROOT = $(DESTDIR)$(PREFIX)
TOOLS = $(TEST_CACHE)/tools/bin
PACKAGES = obelia-launcher

.PHONY: build install stage packages man demo test test-rust test-loom test-programs soak lint
.NOTPARALLEL:

build:
	$(CARGO) build --profile $(PROFILE) $(addprefix --package ,$(PACKAGES))

install:: build
	install -D -t "$(ROOT)/bin" "$(BUILD)/mpiexec" "$(BUILD)/obelia-proxy"
	ln -sf mpiexec "$(ROOT)/bin/mpirun"
	for section in 1 3 5 7; do install -D -m 644 -t "$(ROOT)/share/man/man$$section" man/*.$$section || exit; done
	ln -sf mpiexec.1 "$(ROOT)/share/man/man1/mpirun.1"
	install -D -m 644 package/modulefile "$(ROOT)/share/modulefiles/obelia"
	install -D -m 644 package/completions/mpiexec.bash "$(ROOT)/share/bash-completion/completions/mpiexec"
	ln -sf mpiexec "$(ROOT)/share/bash-completion/completions/mpirun"
	install -D -m 644 package/completions/mpiexec.zsh "$(ROOT)/share/zsh/site-functions/_mpiexec"
	install -D -m 644 -t "$(ROOT)/share/doc/obelia" LICENSE*

# Each adds to PACKAGES and has an `install::` rule of its own.
-include pmi/install.mk runtime/install.mk

stage:
	$(MAKE) install PREFIX="$(TEST_PREFIX)" DESTDIR=

packages:
	python3 package/packages.py "$(CARGO_TARGET_DIR)/packages"

man:
	UPDATE_MANUAL=1 $(CARGO) test --package obelia-launcher --test manual

demo:
	setup/install build
	$(MAKE) stage
	"$(TEST_PREFIX)/bin/mpicc" -O2 -o "$(BUILD)/pi" examples/pi.c
	"$(TEST_PREFIX)/bin/mpiexec" -n 4 "$(BUILD)/pi"

test:
	setup/install test
	$(MAKE) test-rust test-loom test-programs

test-rust:
	$(CARGO) test --workspace

# loom replaces the atomics, so its build is kept apart.
LOOM_CRATES = $(shell grep -l '^loom' runtime/*/Cargo.toml | cut -d/ -f2)
test-loom:
	RUSTFLAGS="--cfg loom" $(CARGO) test $(addprefix --package obelia-,$(LOOM_CRATES)) \
	    --profile quick --target-dir "$(CARGO_TARGET_DIR)/loom" --tests loom

test-programs: stage
	"$(TOOLS)/pytest" -m 'not soak' $(TESTS)

soak:
	setup/install soak
	$(MAKE) stage
	"$(TOOLS)/pytest" -m soak $(TESTS)

lint:
	setup/install lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	git grep -lE '^#!(/usr)?/bin/(env )?(ba)?sh' -- ':!*.py' ':!*.rs' ':!*.md' | xargs shellcheck
	"$(TOOLS)/ruff" check
	"$(TOOLS)/ruff" format --check
	"$(TOOLS)/mypy"
