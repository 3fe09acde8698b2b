// Package faultproxy stands between a client and the API server. It injects faults, and counts requests and bytes.
package faultproxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
)

// Proxy serves HTTP/2 over TLS on loopback, and forwards every request under one identity.
type Proxy struct {
	// Config reaches the API server through the proxy.
	Config *rest.Config

	server                     *http.Server
	forward                    *httputil.ReverseProxy
	sent, received, retryAfter atomic.Int64

	mu        sync.Mutex
	fault     Fault
	intercept func(Request, http.ResponseWriter, *http.Request) bool
	requests  []Request
	conns     map[*countedConn]bool
	// stalls has a channel for each resource whose watches are stalled. It is closed when they may go on.
	stalls map[string]chan struct{}
	// watches ends when the open watches are dropped.
	watches     context.Context
	dropWatches context.CancelFunc
}

// Start returns a proxy that acts as the identity in upstream.
func Start(ctx context.Context, upstream *rest.Config) (*Proxy, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, err
	}
	authority, err := pki.NewAuthority("fault-proxy")
	if err != nil {
		return nil, err
	}
	serving, err := authority.IssueServing("fault-proxy")
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for the proxy: %w", err)
	}
	// Broken connections are this package's purpose, not news.
	silent := log.New(io.Discard, "", 0)
	p := &Proxy{
		Config: &rest.Config{Host: "https://" + listener.Addr().String(), TLSClientConfig: rest.TLSClientConfig{CAData: authority.CertPEM}},
		stalls: map[string]chan struct{}{},
		conns:  map[*countedConn]bool{},
		forward: &httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
			Transport: transport,
			ErrorLog:  silent,
		},
	}
	p.watches, p.dropWatches = context.WithCancel(context.Background())
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{serving.TLS}},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          silent,
	}
	go p.server.ServeTLS(gate{listener, p}, "", "") //nolint:errcheck // It returns only after Close.
	return p, nil
}

// Close ends every connection and stops listening.
func (p *Proxy) Close() error { return p.server.Close() }

// Requests returns every request so far, in order of arrival, those that met a fault included.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Bytes returns how much has crossed the wire to clients and from them, TLS included.
func (p *Proxy) Bytes() (toClients, fromClients int64) { return p.sent.Load(), p.received.Load() }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request := parseRequest(r)
	p.mu.Lock()
	request.Fault = p.fault
	p.requests = append(p.requests, request)
	watches, intercept := p.watches, p.intercept
	p.mu.Unlock()

	if request.Fault != None {
		request.Fault.answer(w, r, p.retryAfter.Load())
		return
	}
	if intercept != nil && intercept(request, w, r) {
		return
	}
	if request.Verb == Watch {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(watches, cancel)()
		r = r.WithContext(ctx)
		stalling := stallingWriter{w, func() { p.awaitEndOfStall(ctx, request.Resource) }}
		defer stalling.await()
		w = stalling
	}
	p.forward.ServeHTTP(w, r)
}
