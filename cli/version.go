package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"trysail.dev/trysail/internal/version"
)

func newVersionCommand(a *app) *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Print this program's version",
		Long:              "Print this program's version. The doctor command shows the one in the cluster.",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version  string `json:"version"`
				Platform string `json:"platform"`
			}{version.Version, runtime.GOOS + "/" + runtime.GOARCH}
			return a.print(format, build, func(s *screen) {
				s.line(0, styleNormal.sprintf("trysail %s %s", build.Version, build.Platform))
			})
		},
	}
	addOutputFlag(cmd, &format)
	return cmd
}
