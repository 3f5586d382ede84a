// Package claudecode runs the real Claude Code in tests, outside the cluster and
// with no way out of the machine.
//
//	func TestMain(m *testing.M) { claudecode.Main(m) }
//
//	func TestSomething(t *testing.T) {
//		cmd := exec.Command(claudecode.Path(t), "-p", "Hello")
//		cmd.Env = append(claudecode.Env(t), "ANTHROPIC_BASE_URL="+server.URL+"/primary", "ANTHROPIC_API_KEY=fake")
//	}
package claudecode

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// Path returns the pinned Claude Code: bin/claude under $TRYSAIL_TOOLS, or else
// under the checkout's bin/tools. If that is not installed, or Main could not cut
// the process off from the network, it skips the test, or under CI=true fails it.
func Path(t testing.TB) string {
	t.Helper()
	if !mainRan {
		t.Fatal("claudecode.Path needs a TestMain that calls claudecode.Main")
	}
	if notIsolated != nil {
		SkipUnlessCI(t, "Claude Code runs only in a loopback-only network namespace: %v", notIsolated)
	}
	return Tool(t, "claude")
}

// Tool returns a program that hack/tools.sh installs. Without it, it skips the test, or under CI=true fails it.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(toolsDir(t), "bin", name)
	if _, err := os.Stat(path); err != nil {
		SkipUnlessCI(t, "%[1]s is not installed; run hack/tools.sh %[1]s: %v", name, err)
	}
	return path
}

// SkipUnlessCI skips a test that this machine cannot run, or under CI=true fails it.
func SkipUnlessCI(t testing.TB, format string, args ...any) {
	t.Helper()
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); ci {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// startDir is the package's directory, noted before any test can leave it.
var startDir, _ = os.Getwd()

func toolsDir(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("TRYSAIL_TOOLS"); dir != "" {
		return dir
	}
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "bin", "tools")
		}
	}
	t.Fatalf("no go.mod above %q; set TRYSAIL_TOOLS", startDir)
	return ""
}

// Env returns a whole environment that takes nothing from the caller's: a new
// scratch home, no credential, and non-essential traffic and cloud metadata
// look-ups off. Transcripts go to $HOME/.claude unless CLAUDE_CONFIG_DIR is added.
func Env(t testing.TB) []string {
	t.Helper()
	return []string{
		"HOME=" + t.TempDir(),
		"CLAUDE_CODE_TMPDIR=" + t.TempDir(),
		"PATH=/usr/local/bin:/usr/bin:/bin",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"AWS_EC2_METADATA_DISABLED=true",
		"METADATA_SERVER_DETECTION=none",
		// Leaves Azure's managed identity out of its credential chain.
		"AZURE_TOKEN_CREDENTIALS=dev",
		// Tests run as root, if only of a user namespace, and root may not otherwise skip permissions.
		"IS_SANDBOX=1",
	}
}
