package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxHistory bounds how far back the tip's history is searched for a change.
const maxHistory = "--max-count=1000"

// holdsCommits reports whether the tip has the work of a commit that is not its ancestor, as after a squash, a
// cherry-pick or a rebase. own are the Task's commits among those that lead up to it.
func (s search) holdsCommits(ctx context.Context, commit string, own []string) (bool, error) {
	git := s.repository
	fork, _ := git.output(ctx, "merge-base", s.tip, commit) // Unrelated histories have none.
	if held, err := s.holds(ctx, fork, commit); held || err != nil {
		return held, err
	}
	// The changes may have been altered on the way in. Then git's own records have to tell.
	output, err := git.output(ctx, "log", maxHistory, "-z", "--format=%H %at %B", s.tip, "^"+commit, "--")
	if err != nil {
		return false, err
	}
	messages := output + git.readState("SQUASH_MSG")
	resolved := map[string]bool{}
	for _, entry := range s.log {
		if resolvedConflict.MatchString(entry.message) && strings.Contains(output, entry.commit) {
			resolved[git.authorship(ctx, entry.commit)] = true
		}
	}
	for _, commit := range own {
		if strings.Contains(messages, "commit "+commit) || resolved[git.authorship(ctx, commit)] {
			continue
		}
		if held, err := s.holds(ctx, git.resolve(ctx, commit+"^"), commit); !held || err != nil {
			return false, err
		}
	}
	return true, nil
}

// authorship is what a commit keeps when it is picked onto another.
func (g command) authorship(ctx context.Context, commit string) string {
	identity, err := g.output(ctx, "log", "-1", "--format=%at %ae %s", commit, "--")
	if err != nil {
		return commit
	}
	return identity
}

// holds reports whether each change between from and to is in the tip, or was in its history since from.
func (s search) holds(ctx context.Context, from, to string) (bool, error) {
	git := s.repository
	changes, err := git.diff(ctx, from, to)
	if err != nil || len(changes) == 0 || s.tip == "" {
		return err == nil && len(changes) == 0, err
	}
	differences, err := git.diff(ctx, to, s.tip)
	if err != nil {
		return false, err
	}
	commits, err := git.revList(ctx, s.tip, []string{git.resolve(ctx, from), s.base}, maxHistory)
	if err != nil {
		return false, err
	}
	history, err := git.changesIn(ctx, commits)
	if err != nil {
		return false, err
	}
	// versions has only the paths at which the tip differs, and the tip's version first.
	versions, objects := map[string][]version{}, map[string]bool{}
	for _, difference := range differences {
		versions[difference.path] = []version{difference.after}
	}
	for _, past := range history {
		if objects[past.after.object] = true; versions[past.path] != nil {
			versions[past.path] = append(versions[past.path], past.after)
		}
	}
	for _, change := range changes {
		candidates := versions[change.path]
		if candidates == nil || slices.Contains(candidates, change.after) {
			continue
		}
		if renamed := change.before[0].exists() && !candidates[0].exists() && objects[change.after.object]; renamed {
			continue
		}
		if held, err := s.anyHolds(ctx, candidates, change); !held || err != nil {
			return false, err
		}
	}
	return true, nil
}

// anyHolds reports whether one of the versions has the change, among others: merging the change into it then alters nothing.
func (s search) anyHolds(ctx context.Context, versions []version, change change) (bool, error) {
	before, after := change.before[0], change.after
	versions = slices.DeleteFunc(slices.Clone(versions), func(v version) bool { return !v.isFile() || v.mode != after.mode && before.mode != after.mode })
	texts, err := s.repository.texts(ctx, append([]version{before, after}, versions...)...)
	if err != nil || texts[1] == "" {
		return false, err
	}
	dir, err := os.MkdirTemp(s.client.Temp, "merge")
	if err != nil {
		return false, err
	}
	for _, text := range texts[2:] {
		if !before.exists() && strings.Contains("\n"+text, "\n"+texts[1]) {
			return true, nil
		}
		args := []string{"merge-file", "--quiet", "--stdout"}
		for i, content := range []string{text, texts[0], texts[1]} {
			path := filepath.Join(dir, []string{"ours", "base", "theirs"}[i])
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				return false, err
			}
			args = append(args, path)
		}
		var merged strings.Builder
		if s.repository.stream(ctx, &merged, args...) == nil && merged.String() == text {
			return true, nil
		}
	}
	return false, nil
}
