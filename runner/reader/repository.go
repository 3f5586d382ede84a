package reader

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"trysail.dev/trysail/runner/environ"
)

// overrides take the place of the model's settings, where those would start a program or write to the volume.
var overrides = map[string]string{
	"core.fsmonitor": "false", "core.hooksPath": os.DevNull, "log.showSignature": "false",
	"core.splitIndex": "false", "core.ignoreStat": "false", "index.sparse": "false",
	// Mounting a volume can change each file's owner and ctime, and with no filters an unchanged file may not look it.
	"core.trustCtime": "false", "core.checkStat": "minimal",
	// The pod has little memory.
	"pack.threads": "1", "pack.windowMemory": "64m", "core.bigFileThreshold": "32m",
}

// repository is the checkout or a repository inside it, as the model's own git sees it.
type repository struct {
	dir, home, scratch string
	env                environ.Env
}

// openRepository takes a directory that has no repository for one without commits.
func openRepository(ctx context.Context, dir, home, scratch string) (*repository, error) {
	r := &repository{dir: dir, home: home, scratch: scratch, env: environ.Env{
		"PATH": os.Getenv("PATH"), "HOME": home, "LC_ALL": "C", "GIT_DIR": filepath.Join(dir, ".git"), "GIT_WORK_TREE": dir,
		"GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1",
	}}
	settings := maps.Clone(overrides)
	r.configure(settings)
	if !hasRepository(dir) {
		r.env["GIT_DIR"] = filepath.Join(scratch, "empty.git")
		if _, err := r.output(ctx, "init", "--quiet", "--template="); err != nil {
			return nil, err
		}
	}
	names, err := r.list(ctx, "config", "-z", "--name-only", "--list")
	for _, name := range names {
		if strings.HasPrefix(name, "filter.") {
			settings[name] = ""
		}
	}
	r.configure(settings)
	return r, err
}

func hasRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

func (r *repository) configure(settings map[string]string) {
	for i, key := range slices.Sorted(maps.Keys(settings)) {
		r.env[fmt.Sprint("GIT_CONFIG_KEY_", i)], r.env[fmt.Sprint("GIT_CONFIG_VALUE_", i)] = key, settings[key]
	}
	r.env["GIT_CONFIG_COUNT"] = strconv.Itoa(len(settings))
}

// eachNested visits the submodules and other repositories among paths. It passes over linked worktrees, which are copies.
func (r *repository) eachNested(ctx context.Context, paths []string, visit func(path string, nested *repository) error) error {
	for _, path := range paths {
		dir := filepath.Join(r.dir, path)
		if !filepath.IsLocal(path) || dir == r.dir || !hasRepository(dir) {
			continue
		}
		if resolved, err := filepath.EvalSymlinks(dir); err != nil || resolved != dir {
			continue
		}
		nested, err := openRepository(ctx, dir, r.home, r.scratch)
		if err == nil && nested.lookUp(ctx, "rev-parse", "--git-dir") == nested.lookUp(ctx, "rev-parse", "--git-common-dir") {
			err = visit(filepath.Clean(path), nested)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// paths lists the files that git tracks or would add. A nested repository is one entry.
func (r *repository) paths(ctx context.Context) ([]string, error) {
	paths, err := r.list(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	slices.Sort(paths)
	return slices.Compact(paths), err // A file in conflict is listed once for each side.
}

func (r *repository) run(ctx context.Context, stdin string, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = r.dir, r.env.List(), time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), stdout, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %s", args[0], cmp.Or(stderr.String(), err.Error()))
	}
	return nil
}

func (r *repository) output(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	err := r.run(ctx, "", &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// list is the output of a command that ends each item with NUL.
func (r *repository) list(ctx context.Context, args ...string) ([]string, error) {
	output, err := r.output(ctx, args...)
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 }), err
}

// lookUp is the output of a command that fails when there is nothing to find, and then "".
func (r *repository) lookUp(ctx context.Context, args ...string) string {
	if found, err := r.output(ctx, args...); err == nil {
		return found
	}
	return ""
}

func (r *repository) resolve(ctx context.Context, revision string) string {
	return r.lookUp(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)
}

// gitPath is where one of the repository's own files is.
func (r *repository) gitPath(ctx context.Context, name string) (string, error) {
	return r.output(ctx, "rev-parse", "--git-path", name)
}
