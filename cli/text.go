package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/printers"
)

// textInput is text for the model, from an argument, a file or standard input.
type textInput struct {
	// noun is what errors call it.
	noun string
	// maxBytes is the API's limit.
	maxBytes int
	file     string
}

func (t *textInput) read(a *app, args []string) (string, error) {
	text, err := t.readSource(a, args)
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(text) == "":
		return "", usageErrorf("the %s is empty", t.noun)
	case len(text) > t.maxBytes:
		return "", fmt.Errorf("the %s is larger than %d KiB; put long material in the repository and refer to it", t.noun, t.maxBytes>>10)
	}
	return text, nil
}

func (t *textInput) readSource(a *app, args []string) (string, error) {
	switch {
	case len(args) > 0 && t.file != "":
		return "", usageErrorf("give the %s as an argument or with --file, not both", t.noun)
	case len(args) > 0 && args[0] != "-":
		return args[0], nil
	case len(args) == 0 && t.file == "" && printers.IsTerminal(a.In):
		return "", usageErrorf("give the %s as an argument, with --file or on standard input", t.noun)
	case t.file == "" || t.file == "-":
		return t.decode(a.In)
	}
	file, err := os.Open(t.file)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return t.decode(file)
}

// decode reads text as editors save it. It reads far enough to show that the text is too long, and no further.
func (t *textInput) decode(in io.Reader) (string, error) {
	decoded := transform.NewReader(in, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(decoded, 2*int64(t.maxBytes+1)))
	if errors.Is(err, encoding.ErrInvalidUTF8) || slices.Contains(text, 0) {
		return "", fmt.Errorf("the %s is not UTF-8 text; save it as UTF-8", t.noun)
	} else if err != nil {
		return "", fmt.Errorf("reading the %s: %w", t.noun, err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n"), nil
}
