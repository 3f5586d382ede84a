package export

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"trysail.dev/trysail/internal/handoff"
)

var (
	objectName = regexp.MustCompile(`^[0-9a-f]{40,64}$`)
	// Git checks the rest of a name.
	exportedRef = regexp.MustCompile(`^refs/(stash|heads/[^\x00]+)$`)
)

// repository is one that this machine's git has made, so that its configuration and hooks are the user's own.
type repository struct{ dir string }

// restoreHistory puts the commits under the files in dir. Git checks nothing out, so it runs no filter.
func (c Checkout) restoreHistory(ctx context.Context, dir string, omissions []Omission) error {
	pack := bufio.NewReader(c.History)
	history, err := readHistory(pack)
	if err != nil {
		return fmt.Errorf("reading the history: %w", err)
	}
	var refs strings.Builder
	for name, commit := range history.Refs {
		fmt.Fprintf(&refs, "create %s\x00%s\x00", name, commit)
	}
	repo := repository{dir}
	if _, err := repo.git(ctx, nil, "init", "--quiet", "--object-format="+history.ObjectFormat); err != nil {
		return err
	}
	if len(history.Shallow) > 0 {
		if err := os.WriteFile(filepath.Join(dir, ".git", "shallow"), []byte(strings.Join(history.Shallow, "\n")+"\n"), 0o666); err != nil {
			return err
		}
	}
	type step struct {
		wanted bool
		stdin  io.Reader
		args   []string
	}
	for _, step := range []step{
		{true, pack, []string{"index-pack", "--stdin"}},
		{true, strings.NewReader(refs.String()), []string{"update-ref", "--create-reflog", "-m", "trysail task export", "-z", "--stdin"}},
		{history.Branch != "", nil, []string{"symbolic-ref", "HEAD", history.Branch}},
		{history.Branch == "", nil, []string{"update-ref", "--no-deref", "HEAD", history.Head}},
		{history.Head != "", nil, []string{"read-tree", history.Head}},
		{c.Origin != "", nil, []string{"remote", "add", "--", "origin", c.Origin}},
	} {
		if step.wanted {
			if _, err := repo.git(ctx, step.stdin, step.args...); err != nil {
				return err
			}
		}
	}
	return repo.hideOmissions(ctx, omissions)
}

func readHistory(in *bufio.Reader) (history handoff.History, err error) {
	line, err := in.ReadBytes('\n')
	if err != nil {
		return history, err
	}
	if err := json.Unmarshal(line, &history); err != nil {
		return history, err
	}
	isBad := func(pattern *regexp.Regexp) func(string) bool {
		return func(text string) bool { return text != "" && !pattern.MatchString(text) }
	}
	objects := slices.Concat(slices.Collect(maps.Values(history.Refs)), history.Shallow, []string{history.Head})
	if slices.ContainsFunc(objects, isBad(objectName)) || slices.ContainsFunc(append(slices.Collect(maps.Keys(history.Refs)), history.Branch), isBad(exportedRef)) {
		return history, errors.New("it names something that is no branch or commit")
	}
	return history, nil
}

// hideOmissions keeps git from taking a tracked file that was left out for one that was deleted, and the next commit from deleting it.
func (r repository) hideOmissions(ctx context.Context, omissions []Omission) error {
	tracked, err := r.git(ctx, nil, "ls-files", "-z")
	if err != nil {
		return err
	}
	omitted := map[string]bool{}
	for _, omission := range omissions {
		omitted[omission.Path] = true
	}
	var hidden strings.Builder
	for name := range strings.SplitSeq(tracked, "\x00") {
		for part := name; part != filepath.Dir(part); part = filepath.Dir(part) {
			if omitted[filepath.ToSlash(part)] {
				hidden.WriteString(name + "\x00")
				break
			}
		}
	}
	_, err = r.git(ctx, strings.NewReader(hidden.String()), "update-index", "--skip-worktree", "-z", "--stdin")
	return err
}

func (r repository) git(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stderr bytes.Buffer
	// A relative core.hooksPath of the user's would find the Task's files.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}, args...)...)
	// Variables such as GIT_DIR and GIT_INDEX_FILE would send it to another of the user's repositories.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_EXEC_PATH=")
	})
	cmd.Dir, cmd.Stdin, cmd.Stderr = r.dir, stdin, &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return string(output), nil
}
