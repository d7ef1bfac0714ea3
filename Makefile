# Each target installs what it is missing, then hands over to Meson or pytest. CONTRIBUTING.md describes them.
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: build demo test test-sanitize test-threads test-newest test-examples sim sim-mutants chaos bench lint format clean
.PHONY: fuzz install deb test-packages test-brokers test-console screenshot

# Tests mostly wait, so there are more workers than cores. ARGS goes to pytest: make test ARGS='-k order'
WORKERS ?= 8
PYTEST = tools/python -m pytest -n $(WORKERS) $(ARGS)

OPTIONS_build = --buildtype=release -Db_lto=true
OPTIONS_build-sanitize = -Doptimization=1 -Db_sanitize=address,undefined -Dc_args=-fno-sanitize-recover=all
OPTIONS_build-sim = -Doptimization=1
OPTIONS_build-threads = -Doptimization=1 -Db_sanitize=thread
OPTIONS_build-fuzz = -Dfuzz=true -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
	-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -Wno-unused-variable'
OPTIONS_build-lint = --werror

# $(call compile,DIRECTORY,TARGETS)
define compile
@tools/install build
@test -f $(1)/build.ninja || meson setup $(1) $(OPTIONS_$(1))
ninja -C $(1) $(2)
endef

build:
	$(call compile,build,outboxd)

# The binary, liboutbox, the manual and the systemd unit. It asks sudo if it may not write there.
PREFIX ?= /usr/local
install: build
	meson configure build --prefix=$(PREFIX)
	ninja -C build installed
	@target=$(DESTDIR)$(PREFIX); mkdir -p "$$target" 2>/dev/null && test -w "$$target" || as_root=sudo; \
	$$as_root meson install -C build --no-rebuild --quiet --destdir '$(DESTDIR)' && \
	if [ "$$target" = /usr/local ]; then $$as_root /sbin/ldconfig; fi

deb:
	@tools/install build deb
	tools/build-deb

demo: build
	@tools/install demo
	/usr/bin/python3 examples/shop/demo.py build/outboxd

test: build
	@tools/install test
	meson test -C build --print-errorlogs
	$(PYTEST)

test-sanitize:
	$(call compile,build-sanitize)
	@tools/install test
	G_SLICE=always-malloc meson test -C build-sanitize --print-errorlogs
	OUTBOXD_BINARY=build-sanitize/outboxd $(PYTEST)

# The tests in which threads start, stop, fail and hand things over.
THREAD_TESTS = alerts api_operations half_checks http_connections instances many_databases metrics reload
test-threads:
	$(call compile,build-threads,outboxd)
	@tools/install test
	OUTBOXD_BINARY=build-threads/outboxd $(PYTEST) --engines postgres,mariadb $(THREAD_TESTS:%=tests/test_%.py)

test-newest: build
	@tools/install test
	ninja -C build liboutbox tests/lib/shell tests/unit/test_db tests/unit/test_db_schema
	$(PYTEST) --engines postgres-newest,mysql-newest

test-examples:
	@tools/install test
	$(call compile,build,installed)
	tools/python -m pytest tests/recipes --engines postgres,mariadb $(ARGS)

# A worker for each broker. ARGS='-k kafka' picks one.
test-brokers: build
	@tools/install test
	tools/python -m pytest tests/brokers -n 3 --dist loadgroup $(ARGS)

# Works on a clone of what is committed.
test-packages: build
	@tools/install test deb test-packages
	tools/python -m pytest tests/packaging --engines postgres $(ARGS)

test-console: build
	@tools/install test console
	tools/python -m pytest tests/console -n 2 --engines sqlite,postgres $(ARGS)

screenshot: build
	@tools/install test console
	tools/python -m tests.console.screenshot

# SEEDS is one seed or a range: make sim SEEDS=17 ARGS=--trace
SEEDS ?= 1-5000
sim:
	$(call compile,build-sim,tests/sim/sim tests/sim/half/sim tests/sim/twophase/sim-twophase)
	build-sim/tests/sim/sim $(ARGS) $(SEEDS)
	build-sim/tests/sim/half/sim $(ARGS) $(SEEDS)
	build-sim/tests/sim/twophase/sim-twophase $(ARGS) $(SEEDS)

sim-mutants:
	$(call compile,build-sim,sim-mutants)

# ARGS names fuzzers and sets a longer run: make fuzz ARGS='config --seconds 600'
fuzz: export CC = clang
fuzz:
	@tools/install fuzz
	$(call compile,build-fuzz,fuzzers)
	@env -u CC tools/python -m tests.fuzz $(ARGS)

# ARGS sizes the run: make chaos ARGS=--help
chaos: build
	@tools/install test
	@tools/python -m tests.chaos $(ARGS)

# ARGS names scenarios and options: make bench ARGS='peers --runs 5'
bench: build
	@tools/install test
	@tools/install bench
	@ninja -C build bench/textbook bench/bare_xa bench/four_ways bench/library bench/stopwatch >&2
	@tools/python -m bench $(ARGS)

lint:
	$(call compile,build-lint)
	@tools/install lint
	tools/lint $(FILES)

format:
	@tools/install lint
	tools/lint --format $(FILES)

clean:
	rm -rf build build-*/
