package cluster_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"trysail.dev/trysail/test/cluster"
)

const twoContexts = `
apiVersion: v1
kind: Config
current-context: production
clusters:
- {name: production, cluster: {server: "https://production.invalid"}}
- {name: scratch, cluster: {server: "https://scratch.invalid"}}
contexts:
- {name: production, context: {cluster: production}}
- {name: scratch, context: {cluster: scratch}}
`

func useTwoContexts(t *testing.T) *WithT {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "config")
	g.Expect(os.WriteFile(path, []byte(twoContexts), 0o600)).To(Succeed())
	t.Setenv("KUBECONFIG", path)
	t.Setenv("TRYSAIL_CLUSTER", t.TempDir())
	return g
}

func TestTheCurrentContextIsNoFallback(t *testing.T) {
	g := useTwoContexts(t)
	g.Expect(cluster.Connect()).Error().To(MatchError(ContainSubstring("must run in the test cluster")))
	g.Expect(cluster.ConnectTo("", t.TempDir())).Error().To(MatchError(ContainSubstring("no kubeconfig context")))
	g.Expect(cluster.ConnectTo("misspelt", t.TempDir())).Error().To(MatchError(ContainSubstring("misspelt")))
}

func TestANamedContextAlsoHoldsForChildProcesses(t *testing.T) {
	g := useTwoContexts(t)
	c, err := cluster.ConnectTo("scratch", t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(c.Config.Host).To(Equal("https://scratch.invalid"))
	g.Expect(clientcmd.NewDefaultClientConfigLoadingRules().Load()).To(HaveField("CurrentContext", "scratch"))
	g.Expect(c.StopNode(cluster.Node1)).To(MatchError(ContainSubstring("only on the test cluster")))
}
