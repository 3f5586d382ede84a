package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/safetext"
)

const (
	// toolPreviewBytes bounds what is shown of a tool's input or result.
	toolPreviewBytes = 300
	// maxTranscriptLineBytes is far above any real line. A forged one could fill the memory.
	maxTranscriptLineBytes = 128 << 20
)

type transcriptOptions struct {
	readerOptions
	format string
}

func newTranscriptCommand(a *app) *cobra.Command {
	var o transcriptOptions
	cmd := &cobra.Command{
		Use:   "transcript NAME",
		Short: "Print a Task's conversation with the model, over all its runs",
		Long:  `Print a Task's conversation, with tool calls and results shortened. -o json prints the whole transcript, as JSON lines.`,
		Example: `  trysail task transcript fix-flaky-test
  trysail task transcript fix-flaky-test -o json > session.jsonl`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeOneTask,
		RunE:              a.withCluster(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().String("image", "", "")
	_ = cmd.Flags().MarkDeprecated("image", "the manager chooses the image") // The flag exists.
	addChoiceFlag(cmd, &o.format, "output", "o", "print for a program", "json")
	return cmd
}

func (o *transcriptOptions) run(ctx context.Context, c *cluster, args []string) error {
	volume, err := o.open(ctx, c, args[0])
	if err != nil {
		return err
	}
	defer volume.close()
	transcript, err := volume.downloadTranscript(ctx)
	if err != nil {
		return err
	}
	s := newScreen(c.Out)
	for line, err := range eachLine(transcript) {
		switch {
		case err != nil:
		case o.format != "":
			_, err = fmt.Fprintf(c.Out, "%s\n", escapeControls(line))
		default:
			drawRecord(s, gjson.ParseBytes(line))
			err = s.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachLine yields a transcript's lines, and then the error that ended them early, if one did.
func eachLine(transcript io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		lines := bufio.NewScanner(transcript)
		lines.Buffer(nil, maxTranscriptLineBytes)
		for lines.Scan() {
			if !yield(lines.Bytes(), nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(nil, fmt.Errorf("the transcript has a line of more than %d MiB", maxTranscriptLineBytes>>20))
		} else if err != nil {
			yield(nil, err)
		}
	}
}

// drawRecord shows messages and tool calls, and skips Claude Code's bookkeeping.
func drawRecord(s *screen, record gjson.Result) {
	clock := styleFaint.of("")
	if at := record.Get("timestamp").Time(); !at.IsZero() {
		clock.text = at.Local().Format(time.TimeOnly)
	}
	var speaker span
	switch kind := record.Get("type").Str; {
	case kind == "user":
		speaker = styleBold.of("User")
	case kind == "assistant" && record.Get("isApiErrorMessage").Bool():
		speaker = styleError.of("Error")
	case kind == "assistant":
		speaker = styleBold.of("Claude")
	case kind == "system" && record.Get("subtype").Str == "api_error":
		s.line(0, clock, styleWarning.of("Retry"), styleFaint.of(record.Get("retryAttempt").String()))
		return
	default:
		return
	}
	for _, block := range record.Get("message.content").Array() {
		switch kind := block.Get("type").Str; {
		case kind == "text", block.Type == gjson.String:
			s.line(0, clock, speaker)
			s.block(1, textOf(block))
		case kind == "tool_use":
			s.line(0, clock, styleCommand.of(block.Get("name").Str), styleNormal.of(safetext.Clip(block.Get("input").Raw, toolPreviewBytes)))
		case kind == "tool_result":
			s.block(1, safetext.Clip(textOf(block.Get("content")), toolPreviewBytes))
		}
	}
}

// textOf reads content that is a string, a block or a list of blocks.
func textOf(content gjson.Result) (text string) {
	for _, block := range content.Array() {
		text += cmp.Or(block.Str, block.Get("text").Str) + "\n"
	}
	return text
}
