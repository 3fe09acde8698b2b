package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// maxRequestBytes holds the largest Pod that the API server stores, with the longest names of 15,000 nodes.
const maxRequestBytes = 8 << 20

// serveJSON makes a route of a function. An error of that function means that the request is malformed.
func serveJSON[Request, Response any](g *Gate, answer func(context.Context, *Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, err error) {
			g.metrics.badRequests.Inc()
			g.log.Debug("refused a request", "path", r.URL.Path, "err", err)
			http.Error(w, placement.Signature+err.Error(), status)
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
			refuse(http.StatusRequestEntityTooLarge, fmt.Errorf("the request is larger than %s", units.Bytes(maxRequestBytes)))
			return
		}
		request := new(Request)
		if err := cmp.Or(err, json.Unmarshal(body, request)); err != nil {
			refuse(http.StatusBadRequest, fmt.Errorf("read the request as JSON: %w", err))
			return
		}
		response, err := answer(r.Context(), request)
		if err != nil {
			refuse(http.StatusBadRequest, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(response) // The caller may have given up.
	}
}
