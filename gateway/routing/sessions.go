package routing

import (
	"hash/maphash"
	"time"

	"k8s.io/utils/lru"
)

const (
	maxSessions = 50_000
	// sessionLifetime is that of the longest prompt cache. After it, a session has nothing to stay for.
	sessionLifetime = time.Hour
)

// Sessions remembers which provider last answered each session, for each model.
type Sessions struct {
	seed    maphash.Seed
	entries *lru.Cache
}

type entry struct {
	provider string
	at       time.Time
}

// NewSessions returns an empty cache.
func NewSessions() *Sessions {
	return &Sessions{seed: maphash.MakeSeed(), entries: lru.New(maxSessions)}
}

func (s *Sessions) id(session, model string) uint64 {
	return maphash.Comparable(s.seed, [2]string{session, model})
}

// Provider is the provider that holds the session's prompt cache, or "".
func (s *Sessions) Provider(session, model string, now time.Time) string {
	value, _ := s.entries.Get(s.id(session, model))
	if e, known := value.(entry); known && now.Sub(e.at) < sessionLifetime {
		return e.provider
	}
	return ""
}

// Remember notes that a provider has answered the session.
func (s *Sessions) Remember(session, model, provider string, now time.Time) {
	if session != "" {
		s.entries.Add(s.id(session, model), entry{provider, now})
	}
}
