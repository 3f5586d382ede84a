package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/runner/reader"
)

// read serves the volume until the pod is told to stop. Only a port-forward reaches it.
func read(ctx context.Context) error {
	workspace := volume{dir: mounted(handoff.WorkspaceDir)}
	served := reader.Volume{
		Checkout: workspace.checkout(), Config: mounted(handoff.ConfigDir), Home: mounted(handoff.HomeDir), Temp: mounted(handoff.TempDir),
	}
	if err := os.Setenv("PATH", pathOutside(os.Getenv("PATH"), workspace.dir, served.Config, served.Home)); err != nil {
		return err
	}
	server := &http.Server{Addr: fmt.Sprint("127.0.0.1:", handoff.ReaderPort), Handler: served.Handler()}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
