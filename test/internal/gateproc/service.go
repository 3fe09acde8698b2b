package gateproc

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// Service stands in for a Kubernetes Service before several gates: each new connection goes to the next of its
// endpoints, and an open one stays with its gate.
type Service struct {
	listener net.Listener

	mutex     sync.Mutex
	endpoints []*Gate
	next      int
}

// StartService listens on loopback until Close.
func StartService(ctx context.Context, endpoints ...*Gate) (*Service, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Service{listener: listener, endpoints: endpoints}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(context.WithoutCancel(ctx), client)
		}
	}()
	return s, nil
}

// Close takes no more connections.
func (s *Service) Close() error { return s.listener.Close() }

// SetEndpoints changes where new connections go.
func (s *Service) SetEndpoints(endpoints ...*Gate) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.endpoints = endpoints
}

func (s *Service) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	s.mutex.Lock()
	s.next++
	address := s.endpoints[s.next%len(s.endpoints)].WebhookAddress
	s.mutex.Unlock()
	server, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	// Either side ends the connection by an error, which is no news.
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// RegisterWebhook registers the Service as the chart does, and returns once the API server calls it.
func (s *Service) RegisterWebhook(ctx context.Context) error {
	return s.endpoints[0].register(ctx, s.listener.Addr().String())
}
