package page

import (
	"errors"
	"net/http"

	"github.com/bigmoe/bigmoe/internal/front/server"
)

// A cancel can come twice, or after its load has ended. So it is a command apart from unloading, and each names its model.

// cancelLoad cancels the loads of a model, or all if it names none. Going back to the working model is never cancelled.
func (a *App) cancelLoad(request byID) error {
	a.locked(func() {
		for _, l := range a.loads {
			if l.Cause != goingBack && (request.ID == "" || request.ID == l.ID) {
				l.cancel()
			}
		}
	})
	a.Survey()
	return nil
}

// unload unloads a model if it is the one that is served. If it names none, it cancels the loads, or else unloads any.
func (a *App) unload(request byID) error {
	var loading bool
	if a.locked(func() { loading = len(a.loads) > 0 }); loading && request.ID == "" {
		return a.cancelLoad(request)
	} else if loading {
		return server.Refuse(http.StatusConflict, "a model is being loaded; wait for it, or cancel it")
	}
	defer a.Survey()
	a.changing.Lock()
	defer a.changing.Unlock()
	var served string
	if a.locked(func() { served = a.current.ID }); request.ID != "" && request.ID != served {
		return nil
	}
	a.locked(func() { a.failure = nil })
	return errors.Join(a.server.Unload(), a.forgetLast())
}
