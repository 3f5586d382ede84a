package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// findSecrets searches the new commits: their messages, their files and those files' names. It reads
// them even when there is nothing to search for, since that is what shows an object to be damaged.
func (in *inspection) findSecrets(ctx context.Context) error {
	// A commit's own object stands first, as a change without a path.
	var sources []change
	for _, commit := range in.commits {
		sources = append(sources, change{commit: commit, after: version{object: commit}})
	}
	for _, change := range in.changes {
		if change.after.exists() && change.after.mode != gitlinkMode {
			sources = append(sources, change)
		}
	}
	scanner, found := newSecretScanner(in.secrets), map[string][]change{}
	if err := in.readObjects(ctx, objectsOf(sources), func(i int, content object) error {
		secrets, err := in.scanFile(scanner, sources[i].path, content)
		for _, secret := range secrets {
			found[secret] = append(found[secret], sources[i])
		}
		return err
	}); err != nil {
		return err
	}
	var places []string
	for secret, sources := range found {
		// A value that the repository already had, such as the password of a test database, is no secret.
		if in.base != "" && in.reading(secret).run(ctx, "grep", "--quiet", "--fixed-strings", "-f", "-", in.base, "--") == nil {
			continue
		}
		for _, source := range sources {
			place := "the message of "
			if source.path != "" {
				place = quoted([]string{source.path}) + " in "
			}
			places = append(places, place+in.whereIn(source.commit))
		}
	}
	slices.Sort(places)
	if places = slices.Compact(places); len(places) > 0 {
		in.report("A credential of this run is in %s. Remove it, or delete the file. "+
			"A commit that has it must be rewritten, for example by `git reset --soft` to before it: a later commit does not take it back.",
			strings.Join(places[:min(len(places), maxNamed)], ", "))
	}
	return nil
}

// scanFile also searches the content that an LFS pointer stands for.
func (in *inspection) scanFile(scanner *secretScanner, path string, content io.Reader) ([]string, error) {
	start, err := io.ReadAll(io.LimitReader(content, maxPointerBytes))
	if err != nil {
		return nil, err
	}
	if pointer := lfsPointer.FindSubmatch(start); pointer != nil {
		oid := string(pointer[1])
		if stored, err := os.Open(filepath.Join(in.gitDir, "lfs", "objects", oid[:2], oid[2:4], oid)); err == nil {
			defer func() { _ = stored.Close() }()
			content = stored
		}
	}
	return scanner.scan(io.MultiReader(strings.NewReader(path+"\n"), bytes.NewReader(start), content))
}

// secretScanner searches streams of any length.
type secretScanner struct {
	secrets []string
	// overlap is how much of each chunk is kept, for a secret that lies across two.
	overlap int
	buffer  []byte
}

func newSecretScanner(secrets []string) *secretScanner {
	s := &secretScanner{secrets: secrets}
	for _, secret := range secrets {
		s.overlap = max(s.overlap, len(secret))
	}
	s.buffer = make([]byte, s.overlap+1<<20)
	return s
}

func (s *secretScanner) scan(stream io.Reader) (found []string, err error) {
	for kept := 0; err == nil; {
		var n int
		n, err = io.ReadFull(stream, s.buffer[kept:])
		chunk := s.buffer[:kept+n]
		for _, secret := range s.secrets {
			if !slices.Contains(found, secret) && bytes.Contains(chunk, []byte(secret)) {
				found = append(found, secret)
			}
		}
		kept = copy(s.buffer, chunk[max(len(chunk)-s.overlap, 0):])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return found, nil
	}
	return nil, err
}
