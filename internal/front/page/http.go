package page

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/bigmoe/bigmoe/internal/front/server"
)

type dict = map[string]any

// byID is the body of a command on one thing.
type byID struct {
	ID string `json:"id"`
}

// command makes an endpoint that reads a body and answers with an empty object.
func command[Body any](obey func(Body) error) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		var body Body
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&body)
		if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return nil, server.Refuse(http.StatusRequestEntityTooLarge, "the request's body is larger than %d KiB", large.Limit>>10)
		} else if err != nil {
			return nil, server.Refuse(http.StatusBadRequest, "the request's body is not the JSON that %s takes: %v", r.URL.Path, err)
		}
		return dict{}, obey(body)
	}
}
