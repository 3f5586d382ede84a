package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/safetext"
)

// toolPreviewBytes bounds what is shown of a tool's input or result.
const toolPreviewBytes = 300

type transcriptOptions struct {
	transcriptReader
	format string
}

func newTranscriptCommand(a *app) *cobra.Command {
	var o transcriptOptions
	cmd := &cobra.Command{
		Use:   "transcript NAME",
		Short: "Print a Task's conversation with the model, over all its runs",
		Long: `Print a Task's conversation, with tool calls and results shortened. -o json prints the whole transcript, as JSON lines.
It is read from the Task's volume by a short-lived pod that has no credentials, and that is deleted afterwards.`,
		Example: `  trysail task transcript fix-flaky-test
  trysail task transcript fix-flaky-test -o json > session.jsonl`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeOneTask,
		RunE:              a.withCluster(o.run),
	}
	cmd.Flags().StringVar(&o.image, "image", "", "the image that holds /runner (default: that of the Task's runs, or the manager's)")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 2*time.Minute, "how long the pod may take")
	addChoiceFlag(cmd, &o.format, "output", "o", "print for a program", "json")
	return cmd
}

func (o *transcriptOptions) run(ctx context.Context, c *cluster, args []string) error {
	task, err := c.getTask(ctx, args[0])
	if err != nil {
		return err
	}
	s := newScreen(c.Out)
	return o.read(ctx, c, task, func(line string) error {
		if o.format != "" {
			_, err := fmt.Fprintf(c.Out, "%s\n", escapeControls([]byte(line)))
			return err
		}
		drawRecord(s, gjson.Parse(line))
		return s.flush()
	})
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
