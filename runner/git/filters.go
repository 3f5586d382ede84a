package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// filterSettings maps keys such as filter.lfs.clean to their values.
func (g command) filterSettings(ctx context.Context) map[string]string {
	entries, _ := g.list(ctx, "config", "-z", "--get-regexp", `^filter\..*\.(clean|smudge|process)$`) // It fails if there are none.
	settings := map[string]string{}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	return settings
}

// requireFilters makes a clean filter that fails an error. Git would otherwise add the file as it is.
func (s *staged) requireFilters(ctx context.Context) {
	for key, value := range s.filterSettings(ctx) {
		if driver := key[:strings.LastIndex(key, ".")]; value != "" && !strings.HasSuffix(key, ".smudge") {
			configure(s.env, driver+".required", "true")
		}
	}
}

// filtersOf maps those of the paths that have a filter to its name.
func (g command) filtersOf(ctx context.Context, paths []string) (map[string]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	output, err := g.reading(nulTerminated(paths)).output(ctx, "check-attr", "-z", "--stdin", "filter")
	filters := map[string]string{}
	for entry := range slices.Chunk(strings.Split(output, "\x00"), 3) {
		if len(entry) == 3 && !slices.Contains([]string{"unspecified", "unset", "set", ""}, entry[2]) {
			filters[entry[0]] = entry[2]
		}
	}
	return filters, err
}

// findUnfilteredFiles finds content in the new commits that should have gone through a filter, and has not.
func (in *inspection) findUnfilteredFiles(ctx context.Context) error {
	filters, err := in.snapshot.filtersOf(ctx, pathsOf(in.changes))
	if err != nil || len(filters) == 0 {
		return err
	}
	objects, err := in.revList(ctx, in.snapshot.Commit, in.published, "--objects", "--no-object-names")
	if err != nil {
		return err
	}
	slices.Sort(objects)
	var lfs, others []change
	for _, change := range in.changes {
		_, isNew := slices.BinarySearch(objects, change.after.object)
		switch filter := filters[change.path]; {
		case filter == "" || !change.after.isFile() || change.after.object == change.before[0].object:
		case filter == "lfs":
			lfs = append(lfs, change)
		case isNew: // An encrypted file may be moved without its key.
			others = append(others, change)
		}
	}
	unfiltered, err := in.withoutPointers(ctx, lfs)
	if err != nil {
		return err
	}
	settings := in.filterSettings(ctx)
	for _, change := range others {
		if bypassed, err := in.bypassedFilter(ctx, change, filters[change.path], settings); err != nil {
			return err
		} else if bypassed {
			unfiltered = append(unfiltered, change)
		}
	}
	byFilter := map[string][]change{}
	for _, change := range unfiltered {
		byFilter[filters[change.path]] = append(byFilter[filters[change.path]], change)
	}
	for _, filter := range slices.Sorted(maps.Keys(byFilter)) {
		changes := byFilter[filter]
		remedy := "Run `git add --renormalize` on them"
		if !isConfigured(settings, filter) {
			remedy = "It is not configured here, so undo the changes to them, or say that the Task needs it"
		}
		in.report("%s would be pushed without going through the filter %q, first in %s. %s, and rewrite any commit that has the raw content.",
			quoted(pathsOf(changes)), filter, in.whereIn(changes[len(changes)-1].commit), remedy)
	}
	return nil
}

func isConfigured(settings map[string]string, filter string) bool {
	return settings["filter."+filter+".clean"]+settings["filter."+filter+".smudge"]+settings["filter."+filter+".process"] != ""
}

// withoutPointers returns the changes whose content is not an LFS pointer. An empty file needs none.
func (in *inspection) withoutPointers(ctx context.Context, changes []change) (raw []change, err error) {
	err = in.readObjects(ctx, objectsOf(changes), func(i int, content object) error {
		start, err := io.ReadAll(io.LimitReader(content, maxPointerBytes))
		if len(start) > 0 && !lfsPointer.Match(start) {
			raw = append(raw, changes[i])
		}
		return err
	})
	return raw, err
}

// bypassedFilter reports whether a blob is raw content: the filter would change it, and nothing suggests that it already has.
func (in *inspection) bypassedFilter(ctx context.Context, change change, filter string, settings map[string]string) (bool, error) {
	if !isConfigured(settings, filter) {
		return true, nil
	}
	git, blob := in.snapshot, change.after.object
	isCurrent := git.resolve(ctx, git.tree+":"+change.path) == blob
	onDisk, _ := git.output(ctx, "hash-object", "--no-filters", "--", change.path) // It may have been deleted since.
	smudge := settings["filter."+filter+".smudge"] + settings["filter."+filter+".process"]
	if onDisk != blob && (isCurrent || smudge == "" || smudge == "cat") {
		return false, nil
	}
	var content, smudged bytes.Buffer
	if err := git.stream(ctx, &content, "cat-file", "blob", blob); err != nil {
		return false, err
	}
	cleaned, err := git.reading(content.String()).output(ctx, "hash-object", "--stdin", "--path="+change.path)
	if err != nil {
		return false, fmt.Errorf("filtering %s: %w", change.path, err)
	}
	if cleaned == blob || onDisk == blob {
		return cleaned != blob, nil
	}
	// A smudge filter refuses what never went through the clean one, or hands it back as it is.
	wasSmudged := git.stream(ctx, &smudged, "cat-file", "--filters", "--path="+change.path, blob) == nil
	return !wasSmudged || bytes.Equal(smudged.Bytes(), content.Bytes()), ctx.Err()
}
