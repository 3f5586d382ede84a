package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// found lists the first group of each match in text.
func found(text, pattern string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func newTestRoot() *cobra.Command {
	return newRootCommand("trysail", genericiooptions.NewTestIOStreamsDiscard())
}

func TestDocsListEveryCommandAndFlag(t *testing.T) {
	actual := map[string][]string{}
	walk(newTestRoot(), func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() {
			var flags []string
			cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
				if flag.Deprecated == "" {
					flags = append(flags, flag.Name)
				}
			})
			actual[strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "trysail ")] = flags
		}
	})
	documented := map[string][]string{}
	for _, row := range found(readFile(t, "../docs/cli.md"), "(?m)^\\| (`[a-z].*\\|.*\\|.*) \\|$") {
		cells := strings.Split(row, " | ")
		flags := found(cells[2], "--([a-z-]+)")
		slices.Sort(flags)
		documented[strings.ReplaceAll(strings.Trim(cells[0], "`"), `\|`, "|")] = flags
	}
	if diff := cmp.Diff(actual, documented); diff != "" {
		t.Errorf("docs/cli.md (-commands +documented):\n%s", diff)
	}
}

func TestDocsListEveryExitCode(t *testing.T) {
	actual := found(readFile(t, "exit.go"), `(?m)^\texit\w+ += (\d+)$`)
	if diff := cmp.Diff(actual, found(readFile(t, "../docs/cli.md"), `(?m)^\| (\d+) \|`)); diff != "" || len(actual) == 0 {
		t.Errorf("docs/cli.md (-codes +documented):\n%s", diff)
	}
}

func TestExamplesParse(t *testing.T) {
	text := readFile(t, "../docs/cli.md") + readFile(t, "../docs/runbook.md")
	walk(newTestRoot(), func(cmd *cobra.Command) { text += cmd.Example + "\n" })
	examples := found(text, "(?m)(?:^ *|\\$ |`)trysail ([^`|>#\n]+)")
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	for _, example := range examples {
		root := newTestRoot()
		root.InitDefaultCompletionCmd()
		cmd, args, err := root.Find(found(example, `("[^"]*"|\S+)`))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err != nil || cmd.HasSubCommands() {
			t.Errorf("trysail %s is not a command: %v", example, err)
		}
	}
}

func TestRunbookCoversEveryWait(t *testing.T) {
	groups := found(readFile(t, "../api/v1alpha1/names.go"), `(?s)// Reasons why a Task(.*?)\n\)`)
	reasons := found(strings.Join(groups, ""), `= "(\w+)"`)
	if len(reasons) == 0 {
		t.Fatal("found no reasons")
	}
	runbook := readFile(t, "../docs/runbook.md")
	for _, reason := range reasons {
		if !strings.Contains(runbook, "`"+reason+"`") {
			t.Errorf("docs/runbook.md does not explain %s", reason)
		}
	}
}
