package git

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
)

// object is one of git's objects, being read.
type object struct {
	io.Reader
	kind string
	size int64
}

// readObjects streams each object to read, which need not take it all.
func (g command) readObjects(ctx context.Context, names []string, read func(i int, content object) error) error {
	if len(names) == 0 {
		return nil
	}
	from, to := io.Pipe()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		to.CloseWithError(g.reading(strings.Join(names, "\n")+"\n").stream(ctx, to, "cat-file", "--batch", "--buffer"))
	}()
	defer func() { _ = from.Close(); <-finished }()
	batch := bufio.NewReader(from)
	for i, name := range names {
		header, err := batch.ReadString('\n')
		if err != nil {
			return err
		}
		var content object
		if _, err := fmt.Sscan(header, new(string), &content.kind, &content.size); err != nil {
			return fmt.Errorf("the object %s cannot be read", name)
		}
		unread := &io.LimitedReader{R: batch, N: content.size}
		content.Reader = unread
		if err := read(i, content); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, batch, unread.N+1); err != nil { // A newline follows each.
			return err
		}
	}
	return nil
}

// maxTextBytes is as much of a file as is compared or searched as text.
const maxTextBytes = 32 << 20

// readText returns "" for content that is binary or too large.
func readText(content io.Reader) (string, error) {
	var text strings.Builder
	_, err := io.Copy(&text, io.LimitReader(content, maxTextBytes))
	if text.Len() == maxTextBytes || strings.ContainsRune(text.String(), 0) {
		return "", err
	}
	return text.String(), err
}

// texts returns each version's text, or "" if it has none.
func (g command) texts(ctx context.Context, versions ...version) ([]string, error) {
	var objects []string
	var places []int
	for i, v := range versions {
		if v.isFile() {
			objects, places = append(objects, v.object), append(places, i)
		}
	}
	texts := make([]string, len(versions))
	return texts, g.readObjects(ctx, objects, func(i int, content object) (err error) {
		texts[places[i]], err = readText(content)
		return err
	})
}
