# The released commits. An upgrade from each of them to the working tree is tested.
RELEASES := c1fa368
# Further flags for Ginkgo, such as -ginkgo.focus=Helm.
UPGRADE_FLAGS ?=

# A release's source, programs and image, built once and by its own recipes.
bin/releases/%/built: | tools-images
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
	  echo "error: the release $* is not in this checkout's history. In a shallow clone, run: git fetch --unshallow" >&2; exit 1; }
	rm -rf $(@D) && mkdir -p $(@D)
	git archive $* | tar -x -C $(@D)
	$(MAKE) --no-print-directory -C $(@D) build VERSION=$*
	go run -C $(@D) ./hack/images -tag $* trysail
	touch $@

.PHONY: test-upgrade upgrade-suite
upgrade-suite: $(RELEASES:%=bin/releases/%/built) tools-helm
	go test -c -tags e2e -o bin/upgrade.test ./test/upgrade

test-upgrade: cluster-check cluster-down upgrade-suite ## Upgrade each release to the working tree, with Tasks in every state, on a new test cluster.
	@trap 'hack/cluster.sh down' EXIT; \
	$(MAKE) --no-print-directory cluster-up; \
	hack/cluster.sh exec bin/upgrade.test -ginkgo.v $(UPGRADE_FLAGS) $(RELEASES)
