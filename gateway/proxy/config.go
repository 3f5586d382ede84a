package proxy

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/health"
	"trysail.dev/trysail/gateway/internal/glob"
	"trysail.dev/trysail/gateway/keys"
	"trysail.dev/trysail/gateway/manifest"
	"trysail.dev/trysail/gateway/upstream"
	"trysail.dev/trysail/internal/match"
	"trysail.dev/trysail/internal/pricing"
)

// Config is a set of manifests, ready to serve. It does not change once it is applied.
type Config struct {
	Gateway   *v1alpha1.ModelGateway
	Upstreams map[string]*upstream.Upstream
	// Open serves callers on this machine without a key.
	Open bool
	// Unusable lists the keys and providers that cannot work because of a bad or missing Secret.
	Unusable []error

	rules  *match.Rules
	keys   map[[sha256.Size]byte]*virtualKey
	prices *pricing.Table
	policy health.Policy
	// models are those that the Providers map.
	models []string

	// buffers is set by Apply.
	buffers *bufferLimit

	firstByteTimeout, idleTimeout, responseTimeout, pingInterval time.Duration
}

type virtualKey struct {
	name    string
	spec    *v1alpha1.VirtualKeySpec
	account *keys.Account
}

func (k *virtualKey) allows(model string) bool {
	return len(k.spec.Models) == 0 || slices.ContainsFunc(k.spec.Models, func(pattern string) bool {
		return glob.Match(pattern, model) || glob.Match(pattern, pricing.Canonical(model))
	})
}

// NewConfig checks what a schema cannot: expressions, and references between the manifests.
func NewConfig(set *manifest.Set, prices *pricing.Table) (*Config, error) {
	spec := &set.Gateway.Spec
	c := &Config{
		Gateway: set.Gateway, prices: prices,
		policy:           health.Policy{Failures: spec.Breaker.Failures, MaxBackoff: spec.Retry.MaxBackoff.Value()},
		firstByteTimeout: spec.Timeouts.FirstByte.Value(), idleTimeout: spec.Timeouts.Idle.Value(),
		responseTimeout: spec.Timeouts.Response.Value(), pingInterval: spec.Timeouts.Ping.Value(),
	}
	for _, cooldown := range spec.Breaker.Cooldowns {
		c.policy.Cooldowns = append(c.policy.Cooldowns, cooldown.Value())
	}
	var err error
	if c.rules, err = match.Compile(spec.Rules); err != nil {
		return nil, fmt.Errorf("ModelGateway %q: %w", set.Gateway.Name, err)
	}
	if spec.BufferLimit.Value() <= 0 {
		return nil, fmt.Errorf("ModelGateway %q: spec.bufferLimit must be more than zero", set.Gateway.Name)
	}
	c.addKeys(set)
	return c, c.addUpstreams(set)
}

func (c *Config) addUpstreams(set *manifest.Set) error {
	c.Upstreams = map[string]*upstream.Upstream{}
	var errs []error
	for _, name := range set.ProvidersInUse() {
		provider := set.Providers[name]
		if provider == nil {
			errs = append(errs, fmt.Errorf("there is no Provider named %q", name))
			continue
		}
		u, err := upstream.New(provider, set.Gateway.Spec.Betas, set.Secret)
		if err != nil {
			errs = append(errs, fmt.Errorf("the Provider %q: %w", name, err))
			continue
		}
		if c.Upstreams[name] = u; u.CredentialErr != nil {
			c.Unusable = append(c.Unusable, fmt.Errorf("the Provider %q: %w", name, u.CredentialErr))
		}
		for model := range provider.Spec.Models {
			c.models = append(c.models, model)
		}
	}
	return errors.Join(errs...)
}

func (c *Config) addKeys(set *manifest.Set) {
	c.keys = map[[sha256.Size]byte]*virtualKey{}
	owners := map[[sha256.Size]byte]string{}
	for _, key := range set.Keys {
		token, err := set.Secret(key.Spec.Key)
		digest := sha256.Sum256([]byte(token))
		switch {
		case err != nil:
			c.Unusable = append(c.Unusable, fmt.Errorf("the VirtualKey %q: %w", key.Name, err))
		case owners[digest] != "":
			c.Unusable = append(c.Unusable, fmt.Errorf("the VirtualKeys %q and %q have the same token", owners[digest], key.Name))
			delete(c.keys, digest)
		default:
			owners[digest], c.keys[digest] = key.Name, &virtualKey{name: key.Name, spec: &key.Spec}
		}
	}
}
