package localcluster

import (
	"bytes"
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"k8s.io/client-go/rest"
)

// A Proxy stands on loopback between one client and the API server.
// It records every request, and can inject faults. Credentials pass through it unchanged.
type Proxy struct {
	// Config is the cluster's, pointed at the proxy.
	Config *rest.Config

	server    *httptest.Server
	upstream  *url.URL
	transport http.RoundTripper

	mu        sync.Mutex
	requests  Requests
	injectors []*func(Request) Fault
	watches   map[*watchStream]bool
	expired   map[string]bool // by watchKey
}

// NewProxy starts a proxy before the cluster's API server.
func (c *Cluster) NewProxy() (*Proxy, error) {
	upstream, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, err
	}
	p := &Proxy{upstream: upstream, transport: transport, watches: map[*watchStream]bool{}, expired: map[string]bool{}}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = log.New(io.Discard, "", 0) // killed clients and cut connections are the point
	p.server.StartTLS()

	p.Config = rest.CopyConfig(c.Config)
	p.Config.Host = p.server.URL
	p.Config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p, nil
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.server.Config.Close() // first, since the test server would wait for open watches
	p.server.Close()
}

// Requests returns all requests so far. Slice it at an earlier length to get what came since.
func (p *Proxy) Requests() Requests {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	request := parseRequest(req, body)
	answered := p.record(request)

	fault := p.faultFor(request)
	switch {
	case fault == Drop:
		panic(http.ErrAbortHandler)
	case fault == Hang:
		<-req.Context().Done()
		return
	case fault >= http.StatusBadRequest:
		answered(int(fault))
		refuse(w, request, int(fault))
		return
	}

	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	forward := httputil.ReverseProxy{
		Transport:     p.transport,
		FlushInterval: -1,
		ErrorLog:      p.server.Config.ErrorLog,
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(p.upstream) },
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(resp *http.Response) error {
			answered(resp.StatusCode)
			if fault == LoseAnswer {
				return http.ErrAbortHandler
			}
			if request.Verb == "watch" && resp.StatusCode == http.StatusOK {
				resp.Body = p.track(ctx, cancel, request, resp.Body, fault == Stall)
			}
			return nil
		},
	}
	forward.ServeHTTP(w, req.WithContext(ctx))
}

func (p *Proxy) record(request Request) (answered func(status int)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	index := len(p.requests)
	p.requests = append(p.requests, request)
	return func(status int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.requests[index].Status = status
	}
}
