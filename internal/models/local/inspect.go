package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/engine"
	"github.com/bigmoe/bigmoe/internal/llama"
)

// A Verdict is what llama.cpp makes of a model's files.
type Verdict struct {
	base.Outline
	Problem string `json:"-"`
}

// OnlyContinues reports whether the model is known to have no chat template.
func (v Verdict) OnlyContinues() bool { return v.Architecture != "" && !v.HasTemplate }

// Remark says what the user should know of a model that loads, after its name.
func (v Verdict) Remark() string {
	switch {
	case v.OnlyContinues():
		return "has no chat template, so it only continues text"
	case v.HasTemplate && !v.HasTools: // any that works can take tools
		return "has a chat template that BigMoe cannot read, so it cannot chat"
	}
	return ""
}

// An Inspector finds verdicts, once for each state of a model's files. Good ones are kept on the
// disk. Bad ones are not, as their cause may pass. It needs llama.cpp loaded, and is safe for concurrent use.
type Inspector struct {
	Library *Library
	// Preview reads a model's headers. An error with no fault of the model's must wrap errors.ErrUnsupported.
	Preview func(ctx context.Context, path string, size int64, template base.GoTemplate) (base.Outline, error)

	one   sync.Mutex // a preview at a time
	known sync.Map   // a Verdict for each stamp
}

// Stamp changes whenever a model's files do.
func (m Model) Stamp() string {
	parts := []any{m.Template}
	for _, file := range m.Files {
		if info, err := os.Stat(file); err == nil {
			parts = append(parts, file, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
	}
	return digest(parts...)
}

// file has the version of its format in its name.
func (in *Inspector) file(stamp string) string {
	return filepath.Join(in.Library.Dir, "checked", "v1-"+digest(stamp, llama.Version())+".json")
}

// Known returns a verdict that takes no work.
func (in *Inspector) Known(m Model) (v Verdict, ok bool) {
	if m.Usable() != nil {
		return Verdict{Problem: m.Problem}, true
	}
	stamp := m.Stamp()
	if known, ok := in.known.Load(stamp); ok {
		return known.(Verdict), true
	}
	if in.Library.Dir == "" || json.Unmarshal(readSmall(in.file(stamp)), &v) != nil {
		return Verdict{}, false
	}
	in.known.Store(stamp, v)
	return v, true
}

// Inspect returns a model's verdict, which is empty if none could be had.
func (in *Inspector) Inspect(ctx context.Context, m Model) Verdict {
	if v, ok := in.Known(m); ok {
		return v
	}
	in.one.Lock()
	defer in.one.Unlock()
	v, ok := in.Known(m)
	if ok {
		return v
	}
	stamp := m.Stamp()
	path, err := in.Library.Locate(m)
	if err == nil {
		v.Outline, err = in.Preview(ctx, path, m.Bytes, m.Template)
	}
	switch {
	case ctx.Err() != nil:
		return Verdict{}
	case errors.Is(err, errors.ErrUnsupported):
	case err != nil:
		v.Problem = m.reason(err)
	case in.Library.Dir != "":
		data, _ := json.Marshal(v)
		_ = os.MkdirAll(filepath.Dir(in.file(stamp)), 0o700)
		_ = os.WriteFile(in.file(stamp), data, 0o600) // or it is found again next time
	}
	in.known.Store(stamp, v)
	return v
}

// reason words a failure to load, for beside the model's name.
func (m Model) reason(err error) string {
	if refused, ok := errors.AsType[*engine.RefusedError](err); ok && m.Place == Ollama {
		return fmt.Sprintf("stock llama.cpp %s refuses it (%v). Ollama packs some models in ways of its own: get this one with `bigmoe pull`", llama.Version(), refused.Cause)
	} else if ok {
		return (&engine.RefusedError{Path: "it", Cause: refused.Cause}).Error()
	}
	return strings.TrimPrefix(err.Error(), m.Path()+": ")
}

// Explain words a failure to load another program's model, whose files' names may mean nothing to the user.
func (m Model) Explain(err error) error {
	_, refused := errors.AsType[*engine.RefusedError](err)
	if err == nil || !m.Place.Foreign() || !refused && !strings.HasPrefix(err.Error(), m.Path()+": ") {
		return err
	}
	return fmt.Errorf("%s's %s cannot be loaded: %s", m.Place.Owner(), m.Name, m.reason(err))
}
