package git

import (
	"context"
	"regexp"
	"strconv"
	"strings"
)

// reflogEntry is one move of a ref.
type reflogEntry struct {
	commit  string
	at      int64
	message string
}

var (
	madeCommit       = regexp.MustCompile(`^(commit|am|revert|cherry-pick|[^:]*\((pick|continue|reword|squash|fixup)\))[: ]|^[^:]*: Merge made by`)
	resolvedConflict = regexp.MustCompile(`^[^:]*\((cherry-pick|continue)\):`)
	leftDetachedHead = regexp.MustCompile(`^checkout: moving from ([0-9a-f]{40,}) to `)
)

func (e reflogEntry) madeCommit() bool { return madeCommit.MatchString(e.message) }

func (e reflogEntry) isClone() bool { return strings.HasPrefix(e.message, "clone:") }

// reflog returns the moves of the refs that the arguments name, newest first. A ref may have none.
func (g command) reflog(ctx context.Context, refs ...string) []reflogEntry {
	output, _ := g.output(ctx, append(append([]string{"log", "--walk-reflogs", "--date=unix", "--format=%H %gd %gs"}, refs...), "--")...)
	var log []reflogEntry
	for _, line := range lines(output) {
		commit, rest, _ := strings.Cut(line, " ")
		_, rest, _ = strings.Cut(rest, "@{")
		seconds, message, _ := strings.Cut(rest, "} ")
		at, _ := strconv.ParseInt(seconds, 10, 64)
		log = append(log, reflogEntry{commit: commit, at: at, message: message})
	}
	return log
}

// leftBehind returns the commits that were made on a detached head, and that a checkout then moved away from for good.
func (g command) leftBehind(ctx context.Context, log []reflogEntry) ([]string, error) {
	var left, later []string
	for i, entry := range log[:max(len(log)-1, 0)] {
		previous := log[i+1]
		if !strings.HasPrefix(entry.message, "checkout:") {
			later = append(later, entry.commit)
		}
		// A commit that was only looked at was not left.
		from := leftDetachedHead.FindStringSubmatch(entry.message)
		if from == nil || from[1] != previous.commit || strings.HasPrefix(previous.message, "checkout:") {
			continue
		}
		// One that was taken up again has since had a fate of its own.
		abandoned, err := g.revList(ctx, previous.commit, append([]string{entry.commit}, later...), "--max-count=1")
		if err != nil {
			return nil, err
		}
		left = append(left, abandoned...)
	}
	return left, nil
}
