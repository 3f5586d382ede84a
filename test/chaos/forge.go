package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"trysail.dev/trysail/test/gitserver"
)

const (
	branch      = "trysail/work"
	gitUsername = "trysail"
	gitToken    = "chaos-git-token"
)

// branchUpdate is a Task's branch as one push left it.
type branchUpdate struct {
	at time.Time
	// history holds the head, and then its ancestors.
	history []string
	files   map[string]string
	// theirs is what someone else's commit added. It is nil if Trysail pushed.
	theirs map[string]string
	// verifyFailure says how the files fail the verify command, if they do.
	verifyFailure string
	// err says why the branch could not be read.
	err error
}

func (u branchUpdate) head() string {
	if len(u.history) == 0 {
		return ""
	}
	return u.history[0]
}

// forge is a git server with a repository for each Task, by the same name. It records every update of their branches.
type forge struct {
	*gitserver.Server
	url string
	// pushDelay passes before a push is applied and again before it is answered, so that faults can hit in both places.
	pushDelay time.Duration

	mu           sync.Mutex
	repositories map[string]*repository
	updates      map[string][]branchUpdate
}

type repository struct {
	// writing keeps an update and its record together.
	writing sync.Mutex
	pushes  atomic.Int32
}

func newForge(dir string, pushDelay time.Duration) (*forge, error) {
	server, err := gitserver.New(dir)
	return &forge{Server: server, pushDelay: pushDelay, repositories: map[string]*repository{}, updates: map[string][]branchUpdate{}}, err
}

func (f *forge) create(ctx context.Context, name string, files map[string]string) error {
	first := map[string]string{readme: "# " + name + "\n"}
	maps.Copy(first, files)
	if err := f.Create(ctx, gitserver.Repository{Name: name, Username: gitUsername, Password: gitToken, Commits: []gitserver.Commit{{Files: first}}}); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.repositories[name] = &repository{}
	return nil
}

func (f *forge) repository(name string) *repository {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.repositories[name]
}

func (f *forge) isReceivingPush(name string) bool {
	repo := f.repository(name)
	return repo != nil && repo.pushes.Load() > 0
}

func (f *forge) branchUpdates() map[string][]branchUpdate {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.updates) // The slices only grow.
}

func (f *forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, operation, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, gitserver.PathPrefix), ".git/")
	repo := f.repository(name)
	if repo == nil || operation != "git-receive-pack" {
		f.Server.ServeHTTP(w, r)
		return
	}
	// A push that has arrived is applied, even if its sender is gone by then.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	repo.pushes.Add(1)
	defer repo.pushes.Add(-1)
	time.Sleep(f.pushDelay)
	r = r.Clone(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))
	response := httptest.NewRecorder()
	f.update(r.Context(), name, nil, func() { f.Server.ServeHTTP(response, r) })
	time.Sleep(f.pushDelay)
	maps.Copy(w.Header(), response.Header())
	w.WriteHeader(response.Code)
	_, _ = response.Body.WriteTo(w) // The sender may be gone.
}

// commitAsSomeoneElse adds files to a Task's branch.
func (f *forge) commitAsSomeoneElse(ctx context.Context, name string, files map[string]string) (err error) {
	ctx = context.WithoutCancel(ctx) // Or the update might be taken for Trysail's.
	f.update(ctx, name, files, func() { _, err = f.Commit(ctx, name, gitserver.Commit{Branch: branch, Files: files}) })
	return err
}

// update records the branch if write has changed it.
func (f *forge) update(ctx context.Context, name string, theirs map[string]string, write func()) {
	repo := f.repository(name)
	repo.writing.Lock()
	defer repo.writing.Unlock()
	before, _ := f.Head(ctx, name, branch) // It is empty while there is no such branch.
	at := time.Now()
	write()
	if after, _ := f.Head(ctx, name, branch); after == before {
		return
	}
	u := branchUpdate{at: at, theirs: theirs, files: map[string]string{}}
	u.err = f.inspect(ctx, name, &u)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.updates[name] = append(f.updates[name], u)
}

// inspect does what a CI job would: it clones the branch and runs the verify command.
func (f *forge) inspect(ctx context.Context, name string, u *branchUpdate) error {
	dir, err := os.MkdirTemp("", "chaos-clone")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	run := func(program string, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		output, err := cmd.CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(output))
		}
		return string(output), nil
	}
	if _, err := run("git", "clone", "--quiet", "--branch", branch, gitserver.HTTPURL(f.url, name), "."); err != nil {
		return err
	}
	history, historyErr := run("git", "rev-list", "--topo-order", "HEAD")
	paths, err := run("git", "ls-files")
	if err := errors.Join(historyErr, err); err != nil {
		return err
	}
	u.history = strings.Fields(history)
	for path := range strings.FieldsSeq(paths) {
		content, err := fs.ReadFile(os.DirFS(dir), path)
		if err != nil {
			return err
		}
		u.files[path] = string(content)
	}
	if _, err := run("bash", "-c", verifyCommand(0)); err != nil {
		u.verifyFailure = err.Error()
	}
	return nil
}

func hasOthersCommit(updates []branchUpdate) bool {
	return slices.ContainsFunc(updates, func(u branchUpdate) bool { return u.theirs != nil })
}
