package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/safetext"
)

type diffOptions struct {
	readerOptions
	raw bool
}

func newDiffCommand(a *app) *cobra.Command {
	var o diffOptions
	cmd := &cobra.Command{
		Use:   "diff NAME",
		Short: "Print what a Task has changed, pushed or not",
		Long: `Print a patch from what the Task started with to what is on its volume now: commits, uncommitted changes and new files,
without those that git ignores. Characters that a terminal would obey are spelled out, unless the patch goes to a file.`,
		Example: `  trysail task diff fix-flaky-test
  trysail task diff fix-flaky-test --raw | git apply`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeOneTask,
		RunE:              a.withCluster(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.raw, "raw", false, "print control characters as they are")
	return cmd
}

func (o *diffOptions) run(ctx context.Context, c *cluster, args []string) error {
	volume, err := o.open(ctx, c, args[0])
	if err != nil {
		return err
	}
	defer volume.close()
	patch, err := volume.download(ctx, handoff.DiffPath)
	if err != nil {
		return err
	}
	if o.raw || isRegularFile(c.Out) {
		_, err := io.Copy(c.Out, patch)
		return err
	}
	changed, err := copyPrintable(c.Out, patch)
	if changed {
		c.note(styleWarning.of("warning:"), styleNormal.of("control characters were spelled out; for a patch that applies, use --raw"))
	}
	return err
}

func isRegularFile(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// copyPrintable changes only the lines that a terminal would obey, so that nearly every patch still applies.
func copyPrintable(out io.Writer, patch io.Reader) (changed bool, err error) {
	lines, buffered := bufio.NewReader(patch), bufio.NewWriter(out)
	for err == nil {
		var line string
		line, err = lines.ReadString('\n')
		if strings.ContainsFunc(strings.TrimSuffix(line, "\r\n"), isTerminalControl) {
			line, changed = safetext.Block(line), true
		}
		if _, err := buffered.WriteString(line); err != nil {
			return changed, err
		}
	}
	if !errors.Is(err, io.EOF) {
		return changed, err
	}
	return changed, buffered.Flush()
}
