package page

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/bigmoe/bigmoe"
)

// activity tells a shell whether to keep the device awake. Finding it touches no file.
type activity struct {
	Busy        bool `json:"busy"`
	Generating  bool `json:"generating"`
	Downloading bool `json:"downloading"`
	Loading     bool `json:"loading"`
}

func (a *App) activity() activity {
	now := activity{Generating: a.server.Generating()}
	a.locked(func() {
		now.Loading = a.loading != nil
		now.Downloading = slices.ContainsFunc(a.downloads, func(d *download) bool { return d.Error == "" })
	})
	now.Busy = now.Generating || now.Downloading || now.Loading
	return now
}

func (a *App) status(*http.Request) (any, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	downloads := []download{}
	for _, d := range a.downloads {
		downloads = append(downloads, *d)
	}
	status := dict{"revision": a.revision, "downloads": downloads, "failure": a.failure, "measuring": a.measuring, "loading": nil, "model": nil}
	if a.loading != nil {
		status["loading"] = *a.loading
	}
	if info, loaded := a.server.Loaded(); loaded {
		status["model"] = describe(a.current, info, a.notices)
	}
	return status, nil
}

func describe(m stored, info bigmoe.Info, notices []string) dict {
	p := info.Plan
	layers := []dict{}
	for _, layer := range info.Layers {
		layers = append(layers, dict{"experts": layer.Experts, "used": layer.Used})
	}
	return dict{
		"id": m.ID, "name": m.Name, "bytes": info.Size, "lossless": info.Lossless, "fidelity": info.Fidelity(),
		"summary": p.Summary, "notices": append([]string{}, notices...), "streams": !p.Stock, "layers": layers,
		"context": p.Context, "context_bound": cmp.Or(p.ContextBound, bigmoe.BoundTraining), "threads": p.Threads, "batch": p.Batch, "readers": p.Readers,
		"memory": dict{"dense": p.Dense, "cache": p.Cache, "cache_at_limit": p.CacheAtLimit, "other": p.Program + p.State + p.Compute},
	}
}
