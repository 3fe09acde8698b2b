package faultproxy

import (
	"net"
	"sync/atomic"
	"time"
)

// gate is a listener that resets connections during Refuse, and counts the bytes of the others.
type gate struct {
	net.Listener
	proxy *Proxy
}

func (g gate) Accept() (net.Conn, error) {
	for {
		accepted, err := g.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if conn := (&countedConn{Conn: accepted, proxy: g.proxy}); g.proxy.admit(conn) {
			return conn, nil
		}
		// With no linger, Close sends a reset. Neither call can fail in a way that matters.
		_ = accepted.(*net.TCPConn).SetLinger(0)
		_ = accepted.Close()
	}
}

func (p *Proxy) admit(conn *countedConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault == Refuse {
		p.requests = append(p.requests, Request{At: time.Now(), Verb: Connect, Fault: Refuse})
		return false
	}
	p.conns[conn] = true
	return true
}

type countedConn struct {
	net.Conn
	proxy    *Proxy
	isSilent atomic.Bool
}

func (c *countedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.proxy.received.Add(int64(n))
	return n, err
}

func (c *countedConn) Write(b []byte) (int, error) {
	if c.isSilent.Load() {
		return len(b), nil
	}
	n, err := c.Conn.Write(b)
	c.proxy.sent.Add(int64(n))
	return n, err
}

func (c *countedConn) Close() error {
	c.proxy.mu.Lock()
	delete(c.proxy.conns, c)
	c.proxy.mu.Unlock()
	return c.Conn.Close()
}
