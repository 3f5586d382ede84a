package gitserver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// DefaultBranch is every repository's default branch.
const DefaultBranch = "main"

// Repository describes a repository to create.
type Repository struct {
	// Name may have slashes, as in "team/app".
	Name string
	// Private makes reading need a credential. Pushing needs one if any is set.
	Private bool
	// Username and Password are the credential over HTTP.
	Username, Password string
	// AuthorizedKey is the credential over SSH, such as a Key's Public.
	AuthorizedKey string
	// LFS turns the Git LFS API on. Clients that come over SSH are sent to the server at LFSBaseURL.
	LFS        bool
	LFSBaseURL string
	// Commits are made in order. Without any, there is one that adds README.md.
	Commits []Commit
}

// Commit describes a commit to make.
type Commit struct {
	// Branch is DefaultBranch by default. A new branch starts from DefaultBranch.
	Branch string
	// Parent is the revision that a new branch starts from instead.
	Parent string
	// Merge is a revision to record as the second parent. Its files are not taken over.
	Merge   string
	Message string
	// Files maps the paths to add or replace to their content.
	Files map[string]string
	// LFSFiles are like Files, but kept in LFS and committed as pointers.
	LFSFiles map[string]string
	// Submodules maps paths to other repositories of this server, each pinned at
	// its default branch's head and named by a relative URL. It replaces .gitmodules.
	Submodules map[string]string
	// Tag names an annotated tag for the commit.
	Tag string
}

// LogEntry is a commit as it is read back.
type LogEntry struct {
	Hash, AuthorName, AuthorEmail, Subject string
}

var namePattern = regexp.MustCompile(`^[[:alnum:]][\w.-]*(/[[:alnum:]][\w.-]*)*$`)

func checkName(repository string) error {
	if !namePattern.MatchString(repository) {
		return fmt.Errorf("the repository name %q does not match %s", repository, namePattern)
	}
	return nil
}

// Create makes a repository, in place of any that has its name.
func (s *Server) Create(ctx context.Context, r Repository) error {
	if err := checkName(r.Name); err != nil {
		return err
	}
	p := &permissions{private: r.Private, username: r.Username, password: r.Password, lfs: r.LFS, lfsBaseURL: r.LFSBaseURL}
	if r.AuthorizedKey != "" {
		var err error
		if p.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(r.AuthorizedKey)); err != nil {
			return fmt.Errorf("reading the authorized key: %w", err)
		}
	}
	if err := s.initialize(ctx, r); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repositories[r.Name] = p
	return nil
}

func (s *Server) initialize(ctx context.Context, r Repository) error {
	if err := os.RemoveAll(s.dir(r.Name)); err != nil {
		return err
	}
	if _, err := s.git(ctx, r.Name, "", "init", "--bare", "--template=", "--initial-branch="+DefaultBranch, s.dir(r.Name)); err != nil {
		return err
	}
	if len(r.Commits) == 0 {
		r.Commits = []Commit{{Message: "Add a README", Files: map[string]string{"README.md": "# " + r.Name + "\n"}}}
	}
	for _, commit := range r.Commits {
		if _, err := s.Commit(ctx, r.Name, commit); err != nil {
			return err
		}
	}
	return nil
}

// Commit adds a commit and returns its hash.
func (s *Server) Commit(ctx context.Context, repository string, c Commit) (string, error) {
	const signature = "Git Server <git@example.org> now"
	ref := "refs/heads/" + cmp.Or(c.Branch, DefaultBranch)
	var script strings.Builder
	fmt.Fprintf(&script, "commit %s\nmark :1\ncommitter %s\n%s", ref, signature, data(cmp.Or(c.Message, "Change files")))
	for _, start := range []string{ref, cmp.Or(c.Parent, "refs/heads/"+DefaultBranch)} {
		if parent, err := s.Head(ctx, repository, start); err == nil {
			fmt.Fprintf(&script, "from %s\n", parent)
			break
		}
	}
	if c.Merge != "" {
		parent, err := s.Head(ctx, repository, c.Merge)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&script, "merge %s\n", parent)
	}
	for path, content := range c.Files {
		fmt.Fprintf(&script, "M 100644 inline %q\n%s", path, data(content))
	}
	for path, content := range c.LFSFiles {
		if err := s.storeLFS(repository, []byte(content)); err != nil {
			return "", err
		}
		fmt.Fprintf(&script, "M 100644 inline %q\n%s", path, data(LFSPointer(content)))
	}
	if err := s.writeSubmodules(ctx, &script, repository, c.Submodules); err != nil {
		return "", err
	}
	if c.Tag != "" {
		fmt.Fprintf(&script, "tag %s\nfrom :1\ntagger %s\n%s", c.Tag, signature, data(c.Tag))
	}
	if _, err := s.git(ctx, repository, script.String(), "fast-import", "--quiet", "--date-format=now"); err != nil {
		return "", err
	}
	return s.Head(ctx, repository, ref)
}

// data is a piece of content in a git fast-import script.
func data(content string) string {
	return fmt.Sprintf("data %d\n%s\n", len(content), content)
}

func (s *Server) writeSubmodules(ctx context.Context, script *strings.Builder, repository string, submodules map[string]string) error {
	if len(submodules) == 0 {
		return nil
	}
	toRoot := strings.Repeat("../", strings.Count(repository, "/")+1)
	var config strings.Builder
	for _, path := range slices.Sorted(maps.Keys(submodules)) {
		head, err := s.Head(ctx, submodules[path], DefaultBranch)
		if err != nil {
			return err
		}
		fmt.Fprintf(script, "M 160000 %s %q\n", head, path)
		fmt.Fprintf(&config, "[submodule %q]\n\tpath = %[1]q\n\turl = %s%s.git\n", path, toRoot, submodules[path])
	}
	fmt.Fprintf(script, "M 100644 inline .gitmodules\n%s", data(config.String()))
	return nil
}

// DeleteBranch removes a branch, as a forge does after it has merged a pull request.
func (s *Server) DeleteBranch(ctx context.Context, repository, branch string) error {
	_, err := s.git(ctx, repository, "", "update-ref", "-d", "refs/heads/"+branch)
	return err
}

// Head returns the hash of the commit at a branch, tag or other revision.
func (s *Server) Head(ctx context.Context, repository, ref string) (string, error) {
	output, err := s.git(ctx, repository, "", "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	return strings.TrimSpace(output), err
}

// Log returns the commits that lead to ref, newest first.
func (s *Server) Log(ctx context.Context, repository, ref string) ([]LogEntry, error) {
	output, err := s.git(ctx, repository, "", "log", "--format=%H%x00%an%x00%ae%x00%s", "--end-of-options", ref, "--")
	var entries []LogEntry
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\x00")
		entries = append(entries, LogEntry{Hash: fields[0], AuthorName: fields[1], AuthorEmail: fields[2], Subject: fields[3]})
	}
	return entries, err
}

// File returns the content of a text file at ref.
func (s *Server) File(ctx context.Context, repository, ref, path string) (string, error) {
	return s.git(ctx, repository, "", "cat-file", "--end-of-options", "blob", ref+":"+path)
}
