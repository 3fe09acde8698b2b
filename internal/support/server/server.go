// Package server opens the ports of the exporter and of the gate, and keeps their certificates current.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	// idleTimeout outlasts the usual scrape intervals.
	idleTimeout = 2 * time.Minute
)

// Server is an open port that does not answer yet.
type Server struct {
	listener net.Listener
	http     http.Server
}

// Listen opens a port, with TLS if secure is set.
func Listen(ctx context.Context, log *slog.Logger, what, address string, handler http.Handler, secure *tls.Config) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", what, err)
	}
	log.Info("serving", "what", what, "address", listener.Addr().String())
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	return &Server{listener, http.Server{
		Handler: handler, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
		// Anyone who can reach the port can fail a handshake, so such errors must not fill the log.
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}}, nil
}

// Run answers until ctx ends, and then closes the port.
func (s *Server) Run(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() { _ = s.http.Close() })
	defer stop()
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// lameDuck is how long a server that is told to end goes on answering. Each answer closes its connection, so that
// busy callers move to another replica without ever writing to a connection that is being closed.
const lameDuck = time.Second

// RunAndDrain answers until ctx ends, and then answers every request that it has begun before it returns.
func (s *Server) RunAndDrain(ctx context.Context) error {
	handler := s.http.Handler
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler.ServeHTTP(closingWriter{w, ctx}, r)
	})
	served := make(chan error, 1)
	go func() { served <- s.http.Serve(s.listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	time.Sleep(lameDuck)
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	return s.http.Shutdown(draining)
}

// closingWriter looks at the context when the answer is ready, since a request may have been held since before its end.
type closingWriter struct {
	http.ResponseWriter
	running context.Context
}

func (w closingWriter) Header() http.Header {
	header := w.ResponseWriter.Header()
	if w.running.Err() != nil {
		header.Set("Connection", "close")
	}
	return header
}

// Check answers 200 while check returns nil, and 503 with its message otherwise.
func Check(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
