VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PROGRAMS := trysail manager agent runner forge gateway
LDFLAGS := -s -w -X trysail.dev/trysail/internal/version.Version=$(VERSION)

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
export CGO_ENABLED := 0

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-zA-Z0-9_%\/-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the programs into bin/.
	go build -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS:%=./cmd/%)
	ln -sf trysail bin/kubectl-trysail
	ln -sf trysail bin/kubectl_complete-trysail

.PHONY: generate
generate: ## Generate the deep-copy code.
	go tool controller-gen object paths=./api/...

.PHONY: manifests
manifests: ## Generate the CRDs and the manager's role.
	@# The "dangerous" type is a price factor's float, which lets users write 1.1 without quotes.
	go tool controller-gen crd:allowDangerousTypes=true paths=./api/... output:crd:artifacts:config=config/crd/bases
	@# The stock pattern for a quantity admits exponents that Go cannot decode, and one such object would stop every watch.
	perl -pi -e 's/(\[eE\]\(\\\+\|-\)\?).*/$$1\[0-9]{1,2}))?\$$/' config/crd/bases/*.yaml
	perl -0pi hack/amounts.pl config/crd/bases/*.yaml
	go tool controller-gen rbac:roleName=trysail-manager paths=./controllers/... output:rbac:artifacts:config=config/rbac

.PHONY: test
test: tools-envtest tools-claude tools-typescript-sdk tools-git-lfs tools-helm tools-promtool ## Run the unit and envtest suites. Needs no root.
	@# The longest suites start first, and mostly wait for their servers. GOGC trades memory for fewer collections.
	GOGC=400 go test -timeout 20m -p 4 ./runner ./controllers ./test/install ./...

.PHONY: test-race
test-race: tools-envtest tools-claude tools-typescript-sdk tools-git-lfs ## Run the programs' suites under the race detector. Needs a C compiler.
	@# Through GOFLAGS, so that the programs which the suites build are checked too.
	CGO_ENABLED=1 GOFLAGS="-race $$(go env GOFLAGS)" go test -timeout 20m ./agent/... ./cli/... ./controllers/... ./gateway/... ./runner/... ./forge/... ./internal/...

# The cache holds absolute paths, so one that is shared reports files of other checkouts.
.PHONY: lint
lint: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
lint: tools-golangci-lint ## Run go vet and golangci-lint.
	go vet -tags e2e ./...
	$(or $(TRYSAIL_TOOLS),bin/tools)/bin/golangci-lint run

include $(wildcard hack/make/*.mk)
