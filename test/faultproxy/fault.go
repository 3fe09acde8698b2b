package faultproxy

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Fault is what the proxy does instead of forwarding.
type Fault int

// The faults. All but Refuse leave open watches alone.
const (
	None Fault = iota
	// Refuse resets every connection, open or new. The port stays bound, so that nothing else can take it.
	Refuse
	// Hang never answers a request that arrives while it is set, even after it is cleared.
	Hang
	TooManyRequests
	InternalError
	Unavailable
)

func (f Fault) String() string {
	return [...]string{"none", "refuse", "hang", "429", "500", "503"}[f]
}

// SetFault starts a fault, or ends it with None.
func (p *Proxy) SetFault(fault Fault) {
	p.mu.Lock()
	p.fault = fault
	open := slices.Collect(maps.Keys(p.conns))
	p.mu.Unlock()
	if fault == Refuse {
		for _, conn := range open {
			_ = conn.Close() // The client may have closed it first.
		}
	}
}

// SetRetryAfter sets the seconds that TooManyRequests asks for. The default is one.
func (p *Proxy) SetRetryAfter(seconds int64) { p.retryAfter.Store(seconds) }

// SilenceConnections leaves the open connections half open: nothing more reaches their clients. New ones work.
func (p *Proxy) SilenceConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		conn.isSilent.Store(true)
	}
}

// Intercept lets hold see each request before it is forwarded. It may block, or answer and return true. Nil ends that.
func (p *Proxy) Intercept(hold func(Request, http.ResponseWriter, *http.Request) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = hold
}

// DropWatches breaks every open watch.
func (p *Proxy) DropWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropWatches()
	p.watches, p.dropWatches = context.WithCancel(context.Background())
}

func (f Fault) answer(w http.ResponseWriter, r *http.Request, retryAfter int64) {
	status := metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Message: "injected fault " + f.String()}
	switch f {
	case Hang:
		<-r.Context().Done()
		return
	case TooManyRequests:
		w.Header().Set("Retry-After", strconv.FormatInt(max(1, retryAfter), 10))
		status.Code, status.Reason = http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests
	case InternalError:
		status.Code, status.Reason = http.StatusInternalServerError, metav1.StatusReasonInternalError
	default:
		status.Code, status.Reason = http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The client may have given up.
}
