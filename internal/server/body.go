package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
)

const (
	maxBody   = 8 << 20
	maxDepth  = 64
	maxValues = 500_000 // keys included; each costs far more memory than its few bytes
)

var errTooLarge = refusal(http.StatusRequestEntityTooLarge, "request_too_large", "the request's body is larger than %d MiB", maxBody>>20)

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBody {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, errTooLarge
	} else if err != nil {
		return nil, refusal(http.StatusBadRequest, "invalid_request", "the request's body could not be read: %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

// checkJSON refuses a body that is not one JSON object within the limits.
func checkJSON(body []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for depth, values := 0, 0; values == 0 || depth > 0; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF):
			return refusal(http.StatusBadRequest, "invalid_json", "the body is not valid JSON: it ends too soon")
		case err != nil:
			return refusal(http.StatusBadRequest, "invalid_json", "the body is not valid JSON: %v, near byte %d", err, decoder.InputOffset())
		case values == 0 && token != json.Delim('{'):
			return refusal(http.StatusBadRequest, "invalid_json", "the body must be a JSON object")
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
			continue
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		}
		if values++; values > maxValues {
			return refusal(http.StatusRequestEntityTooLarge, "request_too_large", "the body has more than %d JSON keys and values", maxValues)
		} else if depth > maxDepth {
			return refusal(http.StatusBadRequest, "invalid_json", "the body's JSON is nested more than %d deep", maxDepth)
		}
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return refusal(http.StatusBadRequest, "invalid_json", "the body is not valid JSON: something follows the object")
	}
	return nil
}
