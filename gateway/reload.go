package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/manifest"
	"trysail.dev/trysail/gateway/proxy"
	"trysail.dev/trysail/internal/pricing"
)

const pollInterval = 250 * time.Millisecond

// load applies the files, or changes nothing.
func (s *Server) load() (err error) {
	defer func() { s.proxy.SetConfigOK(err == nil) }()
	set, err := manifest.Load(s.options.Files...)
	if err != nil {
		return err
	}
	set.SecretsDir = s.options.SecretsDir
	prices, err := pricing.LoadFile(s.options.PricesFile)
	if err != nil {
		return err
	}
	config, err := proxy.NewConfig(set, prices)
	if err != nil {
		return err
	}
	if s.options.SecretsDir == "" {
		if err := s.checkStandalone(set, config); err != nil {
			return err
		}
	}
	if err := s.loadCertificate(set); err != nil {
		return err
	}
	for _, problem := range config.Unusable {
		s.options.Log.Warn("part of the configuration cannot be used", "error", problem)
	}
	s.proxy.Apply(config)
	return nil
}

// checkStandalone also decides whether the gateway is open. Removing its last key never opens it.
func (s *Server) checkStandalone(set *manifest.Set, config *proxy.Config) error {
	if previous := s.proxy.Config(); len(set.Keys) == 0 && (previous == nil || previous.Open) {
		if address, _ := s.api.Addr().(*net.TCPAddr); !address.IP.IsLoopback() {
			return fmt.Errorf("a gateway on %s needs a VirtualKey: only one on loopback may serve without keys", s.options.Listen)
		}
		config.Open = true
	}
	return errors.Join(config.Unusable...)
}

// loadCertificate keeps to the scheme that the process started with.
func (s *Server) loadCertificate(set *manifest.Set) error {
	settings := set.Gateway.Spec.TLS
	if s.proxy.Config() != nil && (settings != nil) != (s.certificate.Load() != nil) {
		return errors.New("turning TLS on or off needs a restart")
	}
	if settings == nil {
		return nil
	}
	chain, chainErr := set.Secret(v1alpha1.SecretKeyRef{Name: settings.SecretName, Key: corev1.TLSCertKey})
	key, keyErr := set.Secret(v1alpha1.SecretKeyRef{Name: settings.SecretName, Key: corev1.TLSPrivateKeyKey})
	if err := errors.Join(chainErr, keyErr); err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return fmt.Errorf("the Secret %q: %w", settings.SecretName, err)
	}
	s.certificate.Store(&certificate)
	return nil
}

// fileStamps has nil for a file that is missing. The kubelet replaces all of a volume's files
// together, so the manifests' stamps change when a Secret does.
type fileStamps []os.FileInfo

func (s *Server) stampFiles() fileStamps {
	var stamps fileStamps
	for _, path := range append([]string{s.options.PricesFile}, s.options.Files...) {
		info, _ := os.Stat(path) // Loading reports the error.
		stamps = append(stamps, info)
	}
	return stamps
}

func (f fileStamps) equal(other fileStamps) bool {
	return slices.EqualFunc(f, other, func(a, b os.FileInfo) bool {
		return a == nil && b == nil || os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size()
	})
}

// reloadOnChange polls, which works through symbolic links and on any file system.
// It waits for the files to stop changing, so as not to load half of one.
func (s *Server) reloadOnChange(ctx context.Context) {
	previous := s.loaded
	s.every(ctx, pollInterval, func() {
		current := s.stampFiles()
		unchanged := current.equal(previous)
		if previous = current; !unchanged || current.equal(s.loaded) {
			return
		}
		s.loaded = current
		if err := s.load(); err != nil {
			s.options.Log.Error("keeping the last good configuration", "error", err)
			return
		}
		s.options.Log.Info("configuration reloaded")
	})
}
