package claudecode_test

import (
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"trysail.dev/trysail/test/claudecode"
)

func TestMain(m *testing.M) { claudecode.Main(m, "provider.test") }

func TestOnlyLoopbackIsUp(t *testing.T) {
	claudecode.Path(t)
	addresses, err := net.InterfaceAddrs()
	if err != nil || len(addresses) == 0 {
		t.Fatalf("addresses = %v, %v; want loopback's", addresses, err)
	}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); !ok || !network.IP.IsLoopback() {
			t.Errorf("the tests have the address %v", address)
		}
	}
	if found, err := net.LookupHost("provider.test"); err != nil || found[0] != "127.0.0.1" {
		t.Errorf("provider.test resolves to %v, %v; want 127.0.0.1", found, err)
	}
}

func TestClaudeCodeRuns(t *testing.T) {
	cmd := exec.Command(claudecode.Path(t), "--version")
	cmd.Env = claudecode.Env(t)
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "Claude Code") {
		t.Errorf("claude --version: %v: %s", err, output)
	}
}

func TestMissingClaudeCodeFailsOnlyInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "--- SKIP", "false": "--- SKIP", "true": "--- FAIL"} {
		cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestClaudeCodeRuns$")
		cmd.Env = append(os.Environ(), "CI="+ci, "TRYSAIL_TOOLS="+t.TempDir())
		if output, err := cmd.CombinedOutput(); !strings.Contains(string(output), want) {
			t.Errorf("with CI=%s: %v: %s; want %s", ci, err, output, want)
		}
	}
}
