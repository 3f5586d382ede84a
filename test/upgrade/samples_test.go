//go:build e2e

package upgrade_test

import (
	"io/fs"
	"os"
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// expectSamplesAccepted tries each of a release's samples that holds Trysail's kinds against the installed CRDs.
func expectSamplesAccepted(release version) {
	GinkgoHelper()
	samples, tried := os.DirFS(release.path("config/samples")), 0
	Expect(fs.WalkDir(samples, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".yaml" {
			return err
		}
		if manifests := string(must(fs.ReadFile(samples, file))); strings.Contains(manifests, "apiVersion: trysail.dev/") {
			Expect(env.KubectlWithInput(manifests, "apply", "--dry-run=server", "--validate=strict", "-f", "-")).To(ContainSubstring("created"), file)
			tried++
		}
		return nil
	})).To(Succeed())
	Expect(tried).NotTo(BeZero())
}
