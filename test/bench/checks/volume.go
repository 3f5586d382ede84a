package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/runner"
)

// editedFiles are changed before each check. One more is added.
const editedFiles = 50

// volume is a Task's volume outside a pod, with a checkout of a generated repository.
type volume struct {
	root, runner string
	files, edits int
}

func (v *volume) path(inPod ...string) string { return filepath.Join(v.root, filepath.Join(inPod...)) }

func (v *volume) checkout() string { return v.path(handoff.WorkspaceDir, "repo") }

// fileName puts 20 files in each directory, three deep.
func fileName(i int) string { return fmt.Sprintf("src/p%d/q%d/file%d.go", i/1000, i/20%50, i) }

func (v *volume) create() error {
	for _, dir := range []string{v.checkout(), v.path(handoff.HomeDir), v.path(handoff.TempDir), filepath.Dir(v.path(handoff.SpecPath)), filepath.Dir(v.path(handoff.OutcomePath))} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	var history strings.Builder
	history.WriteString("commit refs/heads/main\ncommitter Bench <bench@example.org> 1700000000 +0000\ndata 0\n")
	for i := range v.files {
		content := strings.Repeat(fmt.Sprintf("// This is a line of file %d.\n", i), 30)
		fmt.Fprintf(&history, "M 100644 inline %s\ndata %d\n%s\n", fileName(i), len(content), content)
	}
	origin := v.path("origin.git")
	if err := errors.Join(
		v.exec("", "git", "init", "--quiet", "--bare", "--initial-branch=main", origin),
		v.exec(history.String(), "git", "--git-dir", origin, "fast-import", "--quiet"),
		v.exec("", "git", "clone", "--quiet", origin, "."),
	); err != nil {
		return err
	}
	// The first check also examines a checkout that the runner did not make, which no Task pays for.
	return errors.Join(v.edit(), v.check(""))
}

func (v *volume) edit() error {
	v.edits++
	names := []string{fmt.Sprintf("src/new%d.go", v.edits)}
	for i := range editedFiles {
		names = append(names, fileName(i*(v.files/editedFiles)))
	}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(v.checkout(), name), fmt.Appendf(nil, "// Edit %d of %s.\n", v.edits, name), 0o644); err != nil {
			return err
		}
	}
	// The runner syncs the file system, and would otherwise wait for what other programs have written to it.
	syscall.Sync()
	return nil
}

// status leaves the index alone, so that it does none of the check's work for it.
func (v *volume) status() error { return v.exec("", "git", "--no-optional-locks", "status") }

// check runs the Check step with a key and protected paths to look for, and makes sure that it saw every edit.
func (v *volume) check(verify string) error {
	spec, err := (&handoff.Spec{
		Task: "bench/checks", RunID: "1", Verify: handoff.Verify{Command: verify},
		Git: handoff.Git{
			URL: "https://example.org/app.git", Branch: "work", ProtectedPaths: []string{".github/workflows/"},
			AuthorName: "Trysail", AuthorEmail: "trysail@localhost",
		},
	}).Encode()
	if err := errors.Join(err, os.WriteFile(v.path(handoff.SpecPath), spec, 0o600), v.exec("", v.runner, "Check")); err != nil {
		return err
	}
	message, err := os.ReadFile(v.path(handoff.OutcomePath))
	if err != nil {
		return err
	}
	outcome, err := handoff.DecodeOutcome(string(message))
	if err == nil && (outcome.Changes == nil || int(outcome.Changes.Files) != editedFiles+v.edits) {
		return fmt.Errorf("the check missed some of the %d changed files: %s", editedFiles+v.edits, message)
	}
	return err
}

func (v *volume) exec(stdin string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdin = v.checkout(), strings.NewReader(stdin)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + v.path(handoff.HomeDir), runner.RootVariable + "=" + v.root, "ANTHROPIC_API_KEY=made-up-for-the-benchmark",
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, output)
	}
	return nil
}
