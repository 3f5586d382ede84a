package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/transcript"
)

func newScanCommand(a *app) *cobra.Command {
	var output, prices string
	cmd := &cobra.Command{
		Use:   "scan [PATH...]",
		Short: "Show the failures and cost in Claude Code transcripts",
		Long: `Scan reads transcript files, and the .jsonl files under directories, and shows each file's
turns, cost and final failure. It needs no cluster. Without a path it reads Claude Code's own
transcripts, under $CLAUDE_CONFIG_DIR or ~/.claude.`,
		Example: `  # What has Claude Code cost on this machine, and which sessions ended in an error?
  trysail scan

  # The sessions that a spent quota stopped
  trysail scan ./transcripts -o json | jq '.files[] | select(.failure.class == "QuotaExhausted")'`,
		RunE: func(_ *cobra.Command, paths []string) error {
			result, err := scanPaths(paths, prices)
			if err != nil {
				return err
			}
			return a.print(output, result, result.draw)
		},
	}
	cmd.Flags().StringVar(&prices, "prices", "", "a YAML `file` of prices to lay over the built-in ones")
	addOutputFlag(cmd, &output)
	return cmd
}

func scanPaths(paths []string, pricesFile string) (scanResult, error) {
	prices, err := pricing.LoadFile(pricesFile)
	if err != nil {
		return scanResult{}, err
	}
	if len(paths) == 0 {
		dir, err := scanDefaultDir()
		if err != nil {
			return scanResult{}, fmt.Errorf("no Claude Code transcripts found (%w): name a file or directory, or set CLAUDE_CONFIG_DIR", err)
		}
		paths = []string{dir}
	}
	report, err := transcript.Scan(paths, time.Local)
	if err != nil {
		return scanResult{}, err
	}
	return scanResultOf(report, prices), nil
}

func scanDefaultDir() (string, error) {
	dir, err := claudeProjectsDir()
	if err == nil {
		_, err = os.Stat(dir)
	}
	return dir, err
}

// claudeProjectsDir is where the user's Claude Code keeps its transcripts.
func claudeProjectsDir() (string, error) {
	if config := os.Getenv("CLAUDE_CONFIG_DIR"); config != "" {
		return filepath.Join(config, "projects"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".claude", "projects"), err
}
