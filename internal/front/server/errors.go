package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/chat"
)

// An apiError is a failure as a client is told of it.
type apiError struct {
	status               int
	code, param, message string
}

func (e *apiError) Error() string { return e.message }

func refusal(status int, code, format string, args ...any) *apiError {
	return &apiError{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

// Refuse returns an error for Handle that is not the server's fault.
func Refuse(status int, format string, args ...any) error {
	return refusal(status, "", format, args...)
}

func badParameter(code, param, problem string) *apiError {
	return &apiError{status: http.StatusBadRequest, code: code, param: param, message: param + ": " + problem}
}

// A dialect is one vendor's way to report errors.
type dialect int

const (
	openAI dialect = iota
	anthropic
)

func dialectOf(r *http.Request) dialect {
	if strings.HasPrefix(r.URL.Path, "/v1/messages") || r.Header.Get("Anthropic-Version") != "" && strings.HasPrefix(r.URL.Path, "/v1/models") {
		return anthropic
	}
	return openAI
}

func (d dialect) classify(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	if long, ok := errors.AsType[*bigmoe.TooLongError](err); ok {
		// Agents match these words, and read the numbers, to know that they must compact.
		remedy := "Shorten the conversation" + long.Bound.Remedy() + "."
		e := &apiError{status: http.StatusBadRequest, code: "context_length_exceeded", param: "messages"}
		e.message = fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens. %s", long.Context, long.Tokens, remedy)
		if d == anthropic {
			e.message = fmt.Sprintf("prompt is too long: %d tokens > %d maximum (the context holds %d, answer included). %s", long.Tokens, long.Context-1, long.Context, remedy)
		}
		return e
	}
	if errors.Is(err, chat.ErrToolsUnsupported) {
		return badParameter("unsupported_parameter", "tools", err.Error())
	}
	if _, ok := errors.AsType[*bigmoe.RequestError](err); ok {
		return refusal(http.StatusBadRequest, "invalid_request", "%v", err)
	}
	return refusal(http.StatusInternalServerError, "internal_error", "%v", err)
}

var openAIErrorTypes = map[int]string{
	http.StatusTooManyRequests: "rate_limit_error", http.StatusInternalServerError: "server_error", http.StatusServiceUnavailable: "server_error",
}

var anthropicErrorTypes = map[int]string{
	http.StatusUnauthorized: "authentication_error", http.StatusForbidden: "permission_error", http.StatusNotFound: "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large", http.StatusTooManyRequests: "rate_limit_error",
	http.StatusInternalServerError: "api_error", http.StatusServiceUnavailable: "overloaded_error",
}

func (d dialect) errorBody(e *apiError) dict {
	const usual = "invalid_request_error"
	if d == anthropic {
		return dict{"type": "error", "error": dict{"type": cmp.Or(anthropicErrorTypes[e.status], usual), "message": e.message}}
	}
	return dict{"error": dict{"type": cmp.Or(openAIErrorTypes[e.status], usual), "code": e.code, "param": orNull(e.param), "message": e.message}}
}
