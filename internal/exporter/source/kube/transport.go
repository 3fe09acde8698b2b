package kube

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// longestRetryAfter keeps one wrong header from silencing the node.
	longestRetryAfter = 5 * time.Minute
	probeTimeout      = time.Second
)

// transport shares what one request has learned about the server with all the others: that it is overloaded, or that the
// connection is dead.
type transport struct {
	next            http.RoundTripper
	dropConnections func()
	pause           atomic.Pointer[pause]
}

// pause is a Retry-After, and the status that came with it.
type pause struct {
	until  time.Time
	status int
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// During a pause, repeat the server's answer without sending the request. Each caller then retries in its usual way.
	if p := t.pause.Load(); p != nil && time.Now().Before(p.until) {
		if request.Body != nil {
			request.Body.Close()
		}
		seconds := strconv.Itoa(int(math.Ceil(time.Until(p.until).Seconds())))
		return &http.Response{StatusCode: p.status, Header: http.Header{"Retry-After": {seconds}}, Body: http.NoBody, Request: request}, nil
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		// HTTP/2 would send every retry down the same dead connection, and leave the watches on it silent.
		if errors.Is(context.Cause(request.Context()), context.DeadlineExceeded) && !t.isAnswering(request) {
			t.dropConnections()
		}
		return nil, err
	}
	isOverloaded := response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil && isOverloaded {
		t.pause.Store(&pause{time.Now().Add(min(time.Duration(seconds)*time.Second, longestRetryAfter)), response.StatusCode})
	}
	return response, nil
}

// isAnswering tells whether the connection still works. A single request can also hang on a good one, as behind a slow
// admission webhook. Any reply counts.
func (t *transport) isAnswering(unanswered *http.Request) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(unanswered.Context()), probeTimeout)
	defer cancel()
	address := url.URL{Scheme: unanswered.URL.Scheme, Host: unanswered.URL.Host, Path: "/version"}
	probe, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return false
	}
	probe.Header = unanswered.Header.Clone()
	response, err := t.next.RoundTrip(probe)
	if err != nil {
		return false
	}
	response.Body.Close()
	return true
}
