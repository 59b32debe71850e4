# Every target but build, lint and test-race runs real Hadoop, which needs a JDK 25 and Maven.
# The first run fetches it into ~/.cache/jobdrop.

# The sandbox for the demo: jobtracker or yarn.
KIND ?= jobtracker
# What the test targets cover, as in: make test PACKAGES=./e2e TESTFLAGS='-run Cancel -v'
PACKAGES ?= ./...
TESTFLAGS ?=
# The sandboxes' data and logs stay here until the next run.
SANDBOXES ?= $(or $(TMPDIR),/tmp)/jobdrop-sandboxes-$(shell id -u)
# The JDKs of older production clusters. micromamba installs one that is missing.
JDK_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/jobdrop
JOBDROP_JAVA8_HOME ?= $(JDK_CACHE)/jdk-8
JOBDROP_JAVA17_HOME ?= $(JDK_CACHE)/jdk-17/lib/jvm
# The latest tag, or else 0.0.0, and the commit: a later package then upgrades an earlier one.
VERSION ?= $(shell (git describe --tags --match 'v[0-9]*' 2>/dev/null || echo 0.0.0-$$(git rev-list --count HEAD 2>/dev/null || echo 0)-g$$(git rev-parse --short HEAD 2>/dev/null)) | sed 's/^v//; s/-\([0-9]*\)-g/+\1.g/')
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

# $(call with_sandbox,KIND[,FLAGS]) COMMAND runs COMMAND while that sandbox is up.
with_sandbox = bin/sandbox $(2) $(1) $(SANDBOXES)/$(1)
# A user other than root cannot install the KDC. Tests that such a user cannot run are listed in a file.
with_kerberos = $(if $(shell PATH=$$PATH:/usr/sbin command -v krb5kdc),$(call with_sandbox,yarn-secure))
omitted_tests = $(if $(filter-out 0,$(shell id -u)),$(SANDBOXES)/omitted-tests)
# One package at a time, since each can keep every core busy with JVMs.
# Within one, tests mostly wait for those, so more run than there are cores.
go_test = env JOBDROP_SANDBOXES=$(SANDBOXES) JOBDROP_OMITTED_TESTS=$(omitted_tests) go test -count=1 -p 1 -parallel 4 -timeout 60m $(TESTFLAGS)
# The end-to-end tests whose subject differs between Hadoop releases or JDKs. RELEASE_TESTS=. selects all.
RELEASE_TESTS ?= Examples|DriverHas|DriverFails|DriversYARN|FileNames|HistoryServer|Secrets|ReplaceOutput|CancelTimeout|LibrariesReach|InputFormats
# $(call test_release,VERSION,JAVA_HOME) runs the contracts, the split oracle and RELEASE_TESTS on another YARN.
test_release = $(call with_sandbox,yarn,-version $(1) -java-home $(2)) env JOBDROP_HADOOP_VERSION=$(1) JOBDROP_HADOOP_JAVA_HOME=$(2) JOBDROP_KIND=yarn sh -c \
	"$(go_test) -skip 'Kerberos|.*/jobtracker' ./internal/hadoop/contract ./internal/hadoop/split; status=\$$?; \
	$(go_test) -run '$(RELEASE_TESTS)' -skip '$(if $(filter 2.%,$(1)),ErasureCoded|)Kerberos|Failover|FullStateDisk|Limits|Uploaders|RaceDetector' ./e2e && exit \$$status"

.PHONY: build bin/sandbox programs lint test test-race test-java17 test-hadoop34 test-hadoop2 test-secure soak demo bench

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/jobdrop ./cmd/jobdrop

bin/sandbox:
	go build -o $@ ./cmd/sandbox

lint:
	$(GOLANGCI_LINT) run
	go vet ./...

# What a full run needs besides Hadoop.
programs:
ifeq ($(PACKAGES),./...)
	.ci/packages
endif

$(JDK_CACHE)/jdk-8 $(JDK_CACHE)/jdk-17:
	micromamba create --yes --quiet --prefix $@ --channel conda-forge openjdk=$(subst jdk-,,$(@F))

$(JDK_CACHE)/jdk-17/lib/jvm: | $(JDK_CACHE)/jdk-17

test: programs bin/sandbox
	@rm -f $(omitted_tests)
	$(call with_sandbox,jobtracker) $(call with_sandbox,yarn) $(with_kerberos) $(go_test) $(PACKAGES); \
	status=$$?; if [ -s "$(omitted_tests)" ]; then echo "Left out, since $$(id -un) is not root:"; cat $(omitted_tests); fi; exit $$status

test-race:
	go test -short -race $(TESTFLAGS) $(PACKAGES)

test-java17: programs bin/sandbox | $(JOBDROP_JAVA17_HOME)
	$(call test_release,3.5.0,$(JOBDROP_JAVA17_HOME))

test-hadoop34: programs bin/sandbox | $(JOBDROP_JAVA17_HOME)
	$(call test_release,3.4.2,$(JOBDROP_JAVA17_HOME))

test-hadoop2: programs bin/sandbox | $(JOBDROP_JAVA8_HOME)
	$(call test_release,2.10.2,$(JOBDROP_JAVA8_HOME))

# The end-to-end tests that share a cluster, on Kerberos, with the daemon a proxy for any user.
test-secure: programs bin/sandbox
	$(call with_sandbox,yarn-secure,-D 'hadoop.proxyuser.jobdrop.users=*') env JOBDROP_KIND=yarn-secure $(go_test) \
		-skip 'Failover|FullStateDisk|Limits|Uploaders|HadoopDaemonOutages|RaceDetector|FullOrStoppedQueue|SecretsAreNotPublished|ReportFromHistoryServer|YARNApplications|ErasureCoded|ServiceCodec' ./e2e

soak: bin/sandbox
	$(call with_sandbox,jobtracker) $(call with_sandbox,yarn) env JOBDROP_KILLS=200 $(go_test) -timeout 4h -v -run Crash ./e2e

demo: build bin/sandbox
	$(call with_sandbox,$(KIND)) cmd/sandbox/demo.sh $(SANDBOXES)/$(KIND)

bench: build
	go run ./bench

-include packaging/package.mk
