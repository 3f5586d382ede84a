package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"trysail.dev/trysail/cli/export"
	"trysail.dev/trysail/internal/handoff"
)

// maxOmissionsShown keeps a long list of left-out files from hiding what to do next.
const maxOmissionsShown = 20

type exportOptions struct {
	readerOptions
}

func newExportCommand(a *app) *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export NAME DIR",
		Short: "Copy a Task's work and session to this machine, to go on with claude --resume",
		Long: `Make DIR, which must be new or empty, a git repository with the Task's commits, uncommitted changes and new files,
and add a copy of its conversation to your Claude Code sessions. Ignored files, git's hooks and configuration,
.claude and .mcp.json are left out. The Task is not changed.`,
		Example: "  trysail task export fix-flaky-test ./flaky",
		Args:    cobra.ExactArgs(2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return nil, cobra.ShellCompDirectiveFilterDirs
			}
			return a.completeOneTask(cmd, args, prefix)
		},
		RunE: a.withCluster(o.run),
	}
	o.addFlags(cmd)
	return cmd
}

func (o *exportOptions) run(ctx context.Context, c *cluster, args []string) error {
	name, dir := args[0], args[1]
	projects, err := claudeProjectsDir()
	if err := errors.Join(err, export.CheckTarget(dir)); err != nil {
		return err
	}
	volume, err := o.open(ctx, c, name)
	if err != nil {
		return err
	}
	defer volume.close()
	if volume.task.Status.LiveRun() != nil {
		c.note(styleWarning.of("warning:"), styleNormal.sprintf("%s is still running, so its files may be caught halfway through a change", name))
	}
	var checkout export.Checkout
	if git := volume.task.Spec.Git; git != nil {
		checkout.Origin = git.URL
	}
	if checkout.History, err = volume.download(ctx, handoff.HistoryPath); err != nil {
		return err
	}
	if checkout.Files, err = volume.download(ctx, handoff.FilesPath); err != nil {
		return err
	}
	transcript, err := volume.downloadTranscript(ctx)
	if err != nil && !errors.Is(err, errNoTranscript) {
		return err
	}

	omissions, err := checkout.Write(ctx, dir)
	if err != nil {
		return fmt.Errorf("exporting %s: %w", name, err)
	}
	s := newScreen(c.Out)
	s.line(0, styleNormal.sprintf("Exported %s to %s.", name, dir))
	drawOmissions(s, omissions)
	if transcript == nil {
		s.line(0, styleNormal.of("It has no Claude Code session to go on with."))
		return s.flush()
	}
	session, err := export.AddSession(eachLine(transcript), projects, dir)
	if err != nil {
		return errors.Join(s.flush(), fmt.Errorf("adding the session: %w", err))
	}
	s.heading("Next")
	s.commands(1, "cd "+shellQuote(dir)+" && claude --resume "+session)
	return s.flush()
}

func drawOmissions(s *screen, omissions []export.Omission) {
	if len(omissions) == 0 {
		return
	}
	s.heading("Left out")
	var rows [][]span
	for _, omission := range omissions[:min(len(omissions), maxOmissionsShown)] {
		rows = append(rows, []span{styleNormal.of(omission.Path), styleFaint.of(omission.Reason)})
	}
	s.table(1, nil, rows)
	if more := len(omissions) - len(rows); more > 0 {
		s.line(1, styleFaint.sprintf("and %d more", more))
	}
}
