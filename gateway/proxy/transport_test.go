package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func liveHeapBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// roundTrip depends on how net/http keeps a request, which a new Go may change.
func TestOpenStreamDoesNotKeepItsRequestBody(t *testing.T) {
	const size = 16 << 20
	for protocol, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
		t.Run(protocol, func(t *testing.T) {
			g := NewWithT(t)
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if n, _ := io.Copy(io.Discard, r.Body); n != size {
					w.WriteHeader(http.StatusBadRequest)
				}
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}))
			server.EnableHTTP2 = http2
			server.StartTLS()
			defer server.Close()
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
			g.Expect(err).NotTo(HaveOccurred())
			request.ContentLength = size
			response, err := roundTrip(server.Client().Transport, request, strings.Repeat("x", size))
			g.Expect(err).NotTo(HaveOccurred())
			defer func() { _ = response.Body.Close() }()
			g.Expect(response).To(And(HaveField("StatusCode", 200), HaveField("Proto", protocol)))
			g.Eventually(liveHeapBytes, "10s").Should(BeNumerically("<", size))
		})
	}
}
