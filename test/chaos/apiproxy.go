package main

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// apiProxy is a proxy between the managers and the API server. Once armed, it lets one write through, withholds
// the response and lets that manager write no more, so that a kill lands between two writes however slow it is.
type apiProxy struct {
	forward *httputil.ReverseProxy
	writes  *log.Logger

	mu         sync.Mutex
	breakpoint *breakpoint
}

type breakpoint struct {
	// want is the kind of write to stop at. From anyFrom, any kind will do.
	want    string
	anyFrom time.Time

	// caught is set before hit is closed.
	caught        write
	hit, released chan struct{}
}

// write is a request that changes an object, other than a Lease or an event.
type write struct {
	// kind is the method and resource, as in "PATCH tasks/status".
	kind, path string
	// from is the address of the manager's pod.
	from string
}

var resourcePath = regexp.MustCompile(`^/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+)?/([a-z]+)(?:/[^/]+(/status)?)?$`)

func asWrite(r *http.Request) (write, bool) {
	match := resourcePath.FindStringSubmatch(r.URL.Path)
	if r.Method == http.MethodGet || match == nil || match[1] == "leases" || match[1] == "events" {
		return write{}, false
	}
	from, _, _ := net.SplitHostPort(r.RemoteAddr) // The server set it.
	return write{kind: r.Method + " " + match[1] + match[2], path: r.URL.Path, from: from}, true
}

// newAPIProxy adds no credential: the managers keep their own service account.
func newAPIProxy(config *rest.Config, writes *log.Logger) (*apiProxy, error) {
	server, urlErr := url.Parse(config.Host)
	transport, transportErr := rest.TransportFor(rest.AnonymousClientConfig(config))
	p := &apiProxy{writes: writes}
	p.forward = &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(server) },
		Transport:      transport,
		FlushInterval:  -1,
		ModifyResponse: p.observe,
		// An API server that is down gives no response at all.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
	}
	return p, errors.Join(urlErr, transportErr)
}

// serve returns the kubeconfig that leads a pod here.
func (p *apiProxy) serve(listener net.Listener) ([]byte, error) {
	server := &httptest.Server{Listener: listener, EnableHTTP2: true, Config: &http.Server{Handler: p, ErrorLog: p.forward.ErrorLog}}
	server.StartTLS()
	const name = "api-proxy"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server:                   server.URL,
			TLSServerName:            server.Certificate().DNSNames[0],
			CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {TokenFile: "/var/run/secrets/kubernetes.io/serviceaccount/token"}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

func (p *apiProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if next, isWrite := asWrite(r); isWrite {
		if holding := p.holding(next.from); holding != nil {
			<-holding.released
			panic(http.ErrAbortHandler)
		}
	}
	p.forward.ServeHTTP(w, r)
}

func (p *apiProxy) holding(from string) *breakpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.breakpoint == nil || p.breakpoint.caught.from != from {
		return nil
	}
	return p.breakpoint
}

func (p *apiProxy) observe(response *http.Response) error {
	done, isWrite := asWrite(response.Request)
	if !isWrite {
		return nil
	}
	p.writes.Println(done.from, response.Request.Method, done.path, response.StatusCode)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil
	}
	if stopped := p.match(done); stopped != nil {
		<-stopped.released
		return errors.New("the response is withheld")
	}
	return nil
}

func (p *apiProxy) match(on write) *breakpoint {
	p.mu.Lock()
	defer p.mu.Unlock()
	armed := p.breakpoint
	if armed == nil || armed.caught != (write{}) || (on.kind != armed.want && time.Now().Before(armed.anyFrom)) {
		return nil
	}
	armed.caught = on
	close(armed.hit)
	return armed
}

// catch waits for a write of the wanted kind, or after a while of any, and holds its manager until act returns.
func (p *apiProxy) catch(ctx context.Context, want string, while time.Duration, act func(write) error) error {
	armed := &breakpoint{want: want, anyFrom: time.Now().Add(while), hit: make(chan struct{}), released: make(chan struct{})}
	p.arm(armed)
	defer close(armed.released)
	defer p.arm(nil)
	select {
	case <-armed.hit:
		return act(armed.caught)
	case <-time.After(waitTimeout):
		return errors.New("no manager writes")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *apiProxy) arm(next *breakpoint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.breakpoint = next
}
