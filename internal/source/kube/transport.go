package kube

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// longestRetryAfter keeps one wrong header from silencing the node.
const longestRetryAfter = 5 * time.Minute

// transport applies to all of the exporter's requests what one of them has found out about the server.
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
	// Answering in the server's place lets every caller retry as it always does.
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
		if errors.Is(context.Cause(request.Context()), context.DeadlineExceeded) {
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
