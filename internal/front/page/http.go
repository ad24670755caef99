package page

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

const maxBody = 32 << 10

type dict = map[string]any

// A refusal is an error that is not the server's fault.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// byID is the body of a command on one thing.
type byID struct {
	ID string `json:"id"`
}

func query(answer func() (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		value, err := answer()
		reply(w, value, err)
	}
}

func command[Body any](obey func(Body) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&body)
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			err = refuse(http.StatusRequestEntityTooLarge, "the request's body is larger than %d KiB", maxBody>>10)
		} else if err != nil {
			err = refuse(http.StatusBadRequest, "the request's body is not the JSON that %s takes: %v", r.URL.Path, err)
		} else {
			err = obey(body)
		}
		reply(w, dict{}, err)
	}
}

// reply gives an error the shape of OpenAI's, which the server's guards use too.
func reply(w http.ResponseWriter, value any, err error) {
	status := http.StatusOK
	if err != nil {
		status, value = http.StatusInternalServerError, dict{"error": dict{"message": err.Error()}}
		if r, ok := errors.AsType[*refusal](err); ok {
			status = r.status
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the client may have left
}
