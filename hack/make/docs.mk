GENERATED := api config docs/api.md

.PHONY: chart
chart: manifests ## Generate the Helm chart's CRDs, RBAC and monitoring objects from the Kustomize bases.
	go run ./hack/chart

.PHONY: api-docs
api-docs: manifests ## Generate docs/api.md from the CRDs.
	go run ./hack/apidocs

.PHONY: generated
generated: generate manifests chart api-docs ## Bring every generated file up to date.

# Compares with a copy and not with git, so that it also serves before a commit.
.PHONY: verify-generated
verify-generated: ## Regenerate everything, and fail if that changed a file.
	@before=$$(mktemp -d); trap 'rm -r "$$before"' EXIT; \
	tar -cf - $(GENERATED) | tar -xf - -C "$$before"; \
	$(MAKE) --no-print-directory generated; \
	stale=; for path in $(GENERATED); do diff -ruN "$$before/$$path" "$$path" || stale=yes; done; \
	if [ -n "$$stale" ]; then echo 'Generated files were out of date. Commit the changes above.' >&2; exit 1; fi
