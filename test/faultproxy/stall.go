package faultproxy

import (
	"context"
	"net/http"
	"sync"
)

// StallWatches leaves every watch of a resource open and silent, new ones too, until resume is called.
func (p *Proxy) StallWatches(resource string) (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	over := make(chan struct{})
	p.stalls[resource] = over
	return sync.OnceFunc(func() { close(over) })
}

func (p *Proxy) awaitEndOfStall(ctx context.Context, resource string) {
	p.mu.Lock()
	over := p.stalls[resource]
	p.mu.Unlock()
	if over == nil {
		return
	}
	select {
	case <-over:
	case <-ctx.Done():
	}
}

type stallingWriter struct {
	http.ResponseWriter
	await func()
}

func (w stallingWriter) Write(content []byte) (int, error) {
	w.await()
	return w.ResponseWriter.Write(content)
}

// Unwrap lets the reverse proxy flush.
func (w stallingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
