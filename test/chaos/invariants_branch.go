package main

import (
	"maps"
	"slices"
	"strings"

	"trysail.dev/trysail/api/v1alpha1"
)

// workMissingFromBranch holds each success to the commit that it names, as the git server had it by then.
func workMissingFromBranch(e *evidence) []string {
	var found findings
	for _, c := range e.tasks {
		for _, task := range c.written {
			if !hasSucceeded(task) || task.Spec.Branch() == "" || task.Status.Result == nil {
				continue
			}
			commit, updates := task.Status.Result.Commit, e.branches[task.Name]
			i := slices.IndexFunc(updates, func(u branchUpdate) bool { return u.head() == commit && u.at.Before(c.at) })
			if i < 0 {
				found.add("%s succeeded with the commit %q, which had not been pushed", task.Name, commit)
				continue
			}
			for _, path := range expectedFiles(task) {
				if updates[i].files[path] == "" {
					found.add("%s succeeded, and %s lacks %s", task.Name, commit, path)
				}
			}
		}
	}
	return found
}

func expectedFiles(task *v1alpha1.Task) []string {
	var paths []string
	for step := 1; step <= steps; step++ {
		paths = append(paths, stepFile(task.Name, step))
	}
	for _, followUp := range task.Spec.FollowUps {
		paths = append(paths, stepFile(followUp.Name, 1))
	}
	return paths
}

// undoneCommits relies on no script changing a file that is there. A merge can keep a commit and still drop its changes.
func undoneCommits(e *evidence) []string {
	var found findings
	for name, updates := range e.branches {
		for i := 1; i < len(updates); i++ {
			before, after := updates[i-1], updates[i]
			for _, path := range slices.Sorted(maps.Keys(before.files)) {
				if after.files[path] != before.files[path] {
					found.add("the push of %s to %s undid %s", after.head(), name, path)
				}
			}
		}
	}
	return found
}

func forcedPushes(e *evidence) []string {
	var found findings
	for name, updates := range e.branches {
		for i, u := range updates {
			switch {
			case u.err != nil:
				found.add("the branch of %s could not be read after a push: %v", name, u.err)
			case i > 0 && !slices.Contains(u.history, updates[i-1].head()):
				found.add("the branch of %s was forced from %s to %s", name, updates[i-1].head(), u.head())
			}
		}
	}
	return found
}

// unverifiedPushes applies to Tasks without the verify command too, since their repositories require nothing.
func unverifiedPushes(e *evidence) []string {
	var found findings
	for name, updates := range e.branches {
		for _, u := range updates {
			if u.theirs != nil {
				continue
			}
			if u.verifyFailure != "" {
				found.add("%s pushed %s, which fails the verify command: %s", name, u.head(), u.verifyFailure)
			}
			for path, content := range u.files {
				if strings.Contains(path+content, verifyOutput) {
					found.add("%s pushed what the verify command left in %s", name, path)
				}
			}
		}
	}
	return found
}
