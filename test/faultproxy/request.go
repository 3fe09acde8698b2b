package faultproxy

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Verb is a request's verb as RBAC names it.
type Verb string

// The verbs. Connect stands for a refused connection, whose request never arrived.
const (
	Get     Verb = "get"
	List    Verb = "list"
	Watch   Verb = "watch"
	Create  Verb = "create"
	Update  Verb = "update"
	Patch   Verb = "patch"
	Delete  Verb = "delete"
	Connect Verb = "connect"
)

// Request is the record of one request.
type Request struct {
	At   time.Time
	Verb Verb
	// Resource is as RBAC names it, such as "pods" or "pods/status". It is empty for discovery.
	Resource string
	Query    url.Values
	Fault    Fault
}

// IsTopologyWrite tells whether the request would store a NodeResourceTopology.
func (r Request) IsTopologyWrite() bool {
	return r.Resource == "noderesourcetopologies" && (r.Verb == Create || r.Verb == Update || r.Verb == Patch)
}

func parseRequest(r *http.Request) Request {
	request := Request{At: time.Now(), Query: r.URL.Query()}
	// The path is /api/VERSION or /apis/GROUP/VERSION, then [namespaces/NAMESPACE/]RESOURCE[/NAME[/SUBRESOURCE]].
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	prefix := 3
	if parts[0] == "api" {
		prefix = 2
	}
	parts = parts[min(prefix, len(parts)):]
	if len(parts) > 2 && parts[0] == "namespaces" {
		parts = parts[2:]
	}
	if len(parts) > 0 {
		request.Resource = parts[0]
	}
	if len(parts) > 2 {
		request.Resource += "/" + parts[2]
	}
	switch {
	case r.Method != http.MethodGet:
		request.Verb = map[string]Verb{http.MethodPost: Create, http.MethodPut: Update, http.MethodPatch: Patch, http.MethodDelete: Delete}[r.Method]
	case request.Query.Has("watch"):
		request.Verb = Watch
	case len(parts) == 1:
		request.Verb = List
	default:
		request.Verb = Get
	}
	return request
}
