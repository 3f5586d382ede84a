package git

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

var (
	// conflictEdge leaves out the line of equals signs, which also underlines a heading.
	conflictEdge = regexp.MustCompile(`(?m)^(<{7,}|>{7,}) .*$`)
	// conflictBlock captures our side and their side.
	conflictBlock = regexp.MustCompile(`(?m)^<{7,}(?: .*|\r)?\n((?:.*\n)*?)(?:\|{7,}.*\n(?:.*\n)*?)?={7,}\r?\n((?:.*\n)*?)>{7,}.*\n?`)
)

// findConflictMarkers finds those that a conflict left. A document or a test may show markers too, so their looks
// prove nothing: the file must have had a conflict, or the markers must stand in place of text that is now one of their sides.
func (in *inspection) findConflictMarkers(ctx context.Context) error {
	changes, err := in.diff(ctx, in.base, in.snapshot.tree)
	if err != nil {
		return err
	}
	byPath := map[string][]change{}
	for _, change := range in.changes {
		byPath[change.path] = append(byPath[change.path], change)
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return !c.after.isFile() || byPath[c.path] == nil })
	suspects := map[string]string{}
	if err := in.readObjects(ctx, objectsOf(changes), func(i int, content object) error {
		text, err := readText(content)
		if strings.Contains(text, "<<<<<<<") || strings.Contains(text, ">>>>>>>") {
			suspects[changes[i].path] = text
		}
		return err
	}); err != nil {
		return err
	}
	var paths []string
	for path, text := range suspects {
		if left, err := in.hasLeftoverMarkers(ctx, text, byPath[path]); err != nil {
			return err
		} else if left {
			paths = append(paths, path)
		}
	}
	if slices.Sort(paths); len(paths) > 0 {
		in.report("Conflict markers are left in %s. Resolve each conflict, and remove its markers.", quoted(paths))
	}
	return nil
}

// hasLeftoverMarkers is given a file's text, and the changes to it in the new commits, newest first.
func (in *inspection) hasLeftoverMarkers(ctx context.Context, text string, changes []change) (bool, error) {
	for _, sides := range in.conflicts(ctx, changes) {
		texts, err := in.texts(ctx, sides...)
		if err != nil {
			return false, err
		}
		for _, edge := range conflictEdge.FindAllString(text, -1) {
			if !strings.Contains(strings.Join(texts, "\n"), edge) && in.wasLeftBy(ctx, edge, changes, sides) {
				return true, nil
			}
		}
	}
	originals, err := in.texts(ctx, changes[len(changes)-1].before...)
	if err != nil {
		return false, err
	}
	earlier, err := in.pastTexts(ctx, changes)
	if err != nil {
		return false, err
	}
	outside := withoutConflicts(text)
	for _, block := range conflictBlock.FindAllStringSubmatch(text, -1) {
		if strings.Contains(strings.Join(originals, "\n"), block[0]) {
			continue
		}
		for _, side := range block[1:] {
			wasReplaced := func(past string) bool { return strings.Count(past, "\n"+side) > strings.Count(outside, "\n"+side) }
			if strings.TrimSpace(side) != "" && slices.ContainsFunc(earlier, wasReplaced) {
				return true, nil
			}
		}
	}
	return false, nil
}

// conflicts returns the sides of each conflict that the file is known to have had: in a merge commit, or as the index remembers.
func (in *inspection) conflicts(ctx context.Context, changes []change) [][]version {
	var conflicts [][]version
	for _, change := range changes {
		if len(change.before) > 1 {
			conflicts = append(conflicts, change.before)
		}
	}
	entries, _ := in.snapshot.list(ctx, "ls-files", "-z", "--resolve-undo", "--", changes[0].path) // The index has just been read.
	var sides []version
	for _, entry := range entries {
		fields := strings.Fields(entry)
		sides = append(sides, version{mode: fields[0], object: fields[1]})
	}
	if len(sides) > 0 {
		conflicts = append(conflicts, sides)
	}
	return conflicts
}

// wasLeftBy reports whether a marker was in the version that came out of a conflict, and was not written later.
func (in *inspection) wasLeftBy(ctx context.Context, marker string, changes []change, sides []version) bool {
	for _, change := range slices.Backward(changes) {
		if slices.Contains(sides, change.before[0]) && !slices.Contains(sides, change.after) {
			texts, _ := in.texts(ctx, change.after) // The search for secrets reads it too, and reports a failure.
			return strings.Contains(texts[0], marker)
		}
	}
	return true
}

// pastTexts returns the versions that the file has had anywhere in the checkout, without their own conflicts.
func (in *inspection) pastTexts(ctx context.Context, changes []change) ([]string, error) {
	output, err := in.output(ctx, "rev-list", "--max-count=100", "--full-history", "--all", "--reflog", "--not", "--glob=refs/trysail/*", "--", changes[0].path)
	if err != nil {
		return nil, err
	}
	elsewhere, err := in.changesIn(ctx, lines(output))
	if err != nil {
		return nil, err
	}
	var versions []version
	for _, change := range append(elsewhere, changes...) {
		if change.path == changes[0].path {
			versions = append(append(versions, change.before...), change.after)
		}
	}
	texts, err := in.texts(ctx, versions...)
	for i, text := range texts {
		texts[i] = withoutConflicts(text)
	}
	return texts, err
}

// withoutConflicts also puts a newline at each end, so that whole lines can be searched for.
func withoutConflicts(text string) string {
	return "\n" + conflictBlock.ReplaceAllString(text, "") + "\n"
}
