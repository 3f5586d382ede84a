package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func TestAPIProxyHoldsAManagerJustAfterTheWantedWrite(t *testing.T) {
	const (
		status = "/apis/trysail.dev/v1alpha1/namespaces/team/tasks/work/status"
		claims = "/api/v1/namespaces/team/persistentvolumeclaims"
		pods   = "/api/v1/namespaces/team/pods"
	)
	var mu sync.Mutex
	var arrived []string
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		arrived = append(arrived, r.URL.Path)
	}))
	defer api.Close()
	proxy, err := newAPIProxy(&rest.Config{Host: api.URL}, log.New(io.Discard, "", 0))
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	answered := func(method, path string) bool {
		request, _ := http.NewRequest(method, front.URL+path, nil) // Both are constants.
		response, err := front.Client().Do(request)
		return err == nil && response.Body.Close() == nil
	}

	armed := &breakpoint{want: "POST persistentvolumeclaims", anyFrom: time.Now().Add(time.Hour), hit: make(chan struct{}), released: make(chan struct{})}
	proxy.arm(armed)
	if !answered(http.MethodPatch, status) {
		t.Error("a write of another kind was held")
	}
	claimAnswered := make(chan bool)
	go func() { claimAnswered <- answered(http.MethodPost, claims) }()
	<-armed.hit
	close(armed.released)
	if <-claimAnswered || answered(http.MethodPost, pods) {
		t.Error("the manager got a response after the breakpoint was hit")
	}
	proxy.arm(nil)
	if !answered(http.MethodPatch, status) {
		t.Error("the next manager was held")
	}

	mu.Lock()
	defer mu.Unlock()
	if want := []string{status, claims, status}; !slices.Equal(arrived, want) {
		t.Errorf("the API server got %q, want %q", arrived, want)
	}
}
