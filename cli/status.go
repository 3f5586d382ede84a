package cli

import (
	"context"
	"io"
	"reflect"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"
)

const clearScreen = "\x1b[H\x1b[2J"

type statusOptions struct {
	scope
	watch    bool
	interval time.Duration
	format   string
}

func newStatusCommand(a *app) *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show routes, Tasks, spend and what needs you, on one screen",
		Example: `  trysail status
  trysail status -A --watch`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              a.withCluster(o.run),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "keep the screen up to date")
	cmd.Flags().DurationVar(&o.interval, "interval", 2*time.Second, "the pause between updates, with --watch")
	addOutputFlag(cmd, &o.format)
	return cmd
}

func (o *statusOptions) run(ctx context.Context, c *cluster, _ []string) error {
	if o.interval <= 0 {
		return usageErrorf("--interval must be more than 0")
	}
	shown, err := c.collectStatus(ctx, o.scope)
	if err != nil {
		return err
	}
	if err := o.show(c, shown, ""); err != nil || !o.watch {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(o.interval):
		}
		report, err := c.collectStatus(ctx, o.scope)
		if err != nil {
			c.warn(ctx, err)
			continue
		}
		// A terminal is redrawn for its countdowns. A pipe gets only changes.
		if o.redraws(c) || !reflect.DeepEqual(report, shown) {
			if err := o.show(c, report, separators[o.format]); err != nil {
				return err
			}
		}
		shown = report
	}
}

// separators go between the reports that --watch prints, by output format.
var separators = map[string]string{"": "\n", "yaml": "---\n"}

func (o *statusOptions) redraws(c *cluster) bool {
	return o.watch && o.format == "" && printers.IsTerminal(c.Out)
}

func (o *statusOptions) show(c *cluster, report *statusReport, separator string) error {
	if o.redraws(c) {
		separator = clearScreen
	}
	if _, err := io.WriteString(c.Out, separator); err != nil {
		return err
	}
	return c.print(o.format, report, func(s *screen) { report.draw(s, c, o.scope) })
}
