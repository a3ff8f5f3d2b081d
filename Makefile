VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -X github.com/soletenant/soletenant/pkg/cli.stamped=$(VERSION)
TOOLS ?= $(CURDIR)/.tools
TESTFLAGS ?=
TAGS := peers,kube,storage,live

LINT_VERSION := v2.15.0
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
PEERS := $(TOOLS)/peers
KUBE := $(TOOLS)/kube
RELEASE := $(TOOLS)/release
FAKE_GCS_VERSION := v1.56.1
FAKE_GCS := $(TOOLS)/fake-gcs-server-$(FAKE_GCS_VERSION)/fake-gcs-server

.PHONY: build install demo test lint docs soak fuzz bench bench-peers test-peers test-kube test-storage test-live dist

build:
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/soletenant

install:
	CGO_ENABLED=0 go install -ldflags '$(LDFLAGS)' ./cmd/soletenant

demo: build
	bin/soletenant demo --quiet

test:
	go test $(TESTFLAGS) ./...

lint: $(LINT)
	@unformatted=$$(gofmt -l cmd pkg); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go vet -tags $(TAGS) ./...
	$(LINT) run --build-tags $(TAGS)

docs:
	go test ./pkg/cli -run 'TestCommandReference|TestTheReadmesFirstScreen' -update

SEEDS ?= 10000

soak:
	go test ./pkg/cli -skip TestChaos -timeout 1h -stride 1
	go test ./pkg/cli -run TestChaos -timeout 8h -seeds $(SEEDS)
	go test ./pkg/cli -race -timeout 1h -stride 7 -seeds 100
	$(MAKE) fuzz

fuzz:
	for target in Batch Affinities State; do go test ./pkg/internal/input/request -run '^$$' -fuzz "^Fuzz$$target$$" -fuzztime 20s || exit 1; done
	go test ./pkg/internal/input/filter -run '^$$' -fuzz FuzzParse -fuzztime 20s
	go test ./pkg/internal/output/projection -run '^$$' -fuzz FuzzParse -fuzztime 20s

bench:
	go test -p 1 ./pkg/internal/planning/placement ./pkg/cli -run '^$$' -bench . -benchtime 1x -timeout 30m
	go test ./pkg/cli -run TestRatios -ratios -count 1 -v -timeout 30m

bench-peers: $(PEERS)/bin/tofu
	PEERS=$(PEERS) go test -tags peers ./pkg/internal/rig/peers -run '^$$' -bench . -benchtime 1x -timeout 60m

test-peers: $(PEERS)/bin/tofu
	PEERS=$(PEERS) go test -tags peers ./pkg/internal/rig/peers -count 1 -timeout 30m

test-kube: $(KUBE)/bin/kube-apiserver
	KUBE=$(KUBE) go test -tags kube ./pkg/internal/rig/kubetest -count 1 -timeout 20m

test-storage: $(FAKE_GCS)
	FAKE_GCS_SERVER=$(FAKE_GCS) go test -tags storage ./pkg/internal/rig/fakestorage -count 1 -timeout 10m

test-live:
	go test -tags live ./pkg/internal/rig/livetest -run TestOnGoogleCloud -count 1 -timeout 60m -v

# The linker says nothing when -X names a variable that has moved, so the version is checked.
dist: build $(RELEASE)/bin/goreleaser
	test "$$(bin/soletenant version)" = 'soletenant $(VERSION)'
	mkdir -p bin/completions
	bin/soletenant completion bash > bin/completions/soletenant.bash
	bin/soletenant completion zsh > bin/completions/_soletenant
	bin/soletenant completion fish > bin/completions/soletenant.fish
	bin/soletenant completion powershell > bin/completions/soletenant.ps1
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' $(RELEASE)/bin/goreleaser release --snapshot --clean

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(FAKE_GCS):
	GOBIN=$(@D) go install github.com/fsouza/fake-gcs-server@$(FAKE_GCS_VERSION)

define conda
	@command -v micromamba >/dev/null || { echo "This target installs programs from conda-forge, and needs micromamba on PATH."; exit 1; }
	micromamba create --yes --quiet --prefix $(1) --override-channels --channel conda-forge $(2)
endef

$(PEERS)/bin/tofu:
	$(call conda,$(PEERS),google-cloud-sdk opentofu terraform-provider-google)

$(KUBE)/bin/kube-apiserver:
	$(call conda,$(KUBE),kubernetes-server kubernetes-client etcd)

$(RELEASE)/bin/goreleaser:
	$(call conda,$(RELEASE),goreleaser=2)
