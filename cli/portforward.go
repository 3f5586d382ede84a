package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// getFromPod makes one HTTP request to a port on a pod's loopback. It opens no local port, which other users of this machine could reach.
func (c *cluster) getFromPod(ctx context.Context, pod string, port int, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil)
	if err != nil {
		return nil, err
	}
	connection, err := c.dialPod(pod)
	if err != nil {
		return nil, fmt.Errorf("forwarding a port of %s: %w", pod, err)
	}
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	response, err := roundTrip(connection, port, request)
	if err != nil {
		_ = connection.Close()
		return nil, fmt.Errorf("reaching port %d of %s: %w", port, pod, err)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{response.Body, connection}
	return response, nil
}

// dialPod does as kubectl does: WebSocket, which passes proxies, or else SPDY.
func (c *cluster) dialPod(pod string) (httpstream.Connection, error) {
	url := c.core.RESTClient().Post().Namespace(c.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	connection, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, direct, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return connection, err
}

// roundTrip opens the pair of streams that make one forwarded connection.
func roundTrip(connection httpstream.Connection, port int, request *http.Request) (*http.Response, error) {
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	// The node writes here when it gives up on the port.
	go func() {
		if message, _ := io.ReadAll(complaints); len(message) > 0 {
			_ = connection.Close()
		}
	}()
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, err
	}
	if err := request.Write(data); err != nil {
		return nil, err
	}
	return http.ReadResponse(bufio.NewReader(data), request)
}
