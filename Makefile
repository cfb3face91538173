VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

DYNAMICCTL_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/dynamicctl
LINT_VERSION := v2.15.0
LINT := $(DYNAMICCTL_CACHE)/golangci-lint-$(LINT_VERSION)/golangci-lint
BUILD := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
SHA256 := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: help build test lint demo dev bench dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  %-6s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/dynamicctl
	$(BUILD) -o bin/dynamicctl ./cmd/dynamicctl

# -count=1, because Go's test cache cannot see changes to the binary that the end-to-end tests build.
test: ## Run all tests, end-to-end included, with the race detector (ARGS go to go test)
	@sh internal/localcluster/install.sh >/dev/null
	go test -race -count=1 -timeout=30m ./... $(ARGS)

lint: $(LINT) ## Check formatting and run the linters
	$(LINT) run

demo: ## Run the example packs on a throwaway local control plane
	go run ./internal/localcluster/demo

dev: ## Like demo, but leave it running for kubectl
	go run ./internal/localcluster/demo -keep

bench: ## Measure the operator against the API server's floor (ARGS go to the benchmark)
	go run ./internal/bench $(ARGS)

dist: ## Build archives for Linux and macOS in dist/, with checksums
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=dynamicctl_$(VERSION)_$${os}_$$arch; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/$$name/dynamicctl ./cmd/dynamicctl; \
		cp -R README.md CHANGELOG.md docs rules deploy dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(SHA256) *.tar.gz >checksums.txt

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
