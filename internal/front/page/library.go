package page

import (
	"cmp"
	"errors"
	"net/http"
	"os"
	"slices"

	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/hub"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// The places of a model.
const (
	inCache   = "cache"
	inFolder  = "folder"
	elsewhere = "elsewhere" // named on the command line, so it may be loaded but never deleted
)

// stored is a model on the disk, whole or not.
type stored struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Place     string `json:"place"`
	Entry     string `json:"entry,omitempty"` // of the catalog
	Bytes     int64  `json:"bytes"`
	Total     int64  `json:"total,omitempty"`
	Complete  bool   `json:"complete"`
	Resumable bool   `json:"resumable"`

	path  string
	files []string // in the folder
}

func (a *App) library() ([]stored, error) {
	cached, err := a.config.Hub.List()
	if err != nil {
		return nil, err
	}
	models := []stored{}
	for _, m := range cached {
		s := stored{
			ID: m.ID, Name: m.Name, Place: inCache, Bytes: m.Bytes, Total: m.Total,
			Complete: m.Complete, Resumable: !m.Complete && m.Source != "", path: m.Path,
		}
		for _, entry := range catalog.Entries() {
			if len(entry.Name().Among([]hub.Model{m})) > 0 {
				s.Name, s.Entry = entry.Title, entry.ID
			}
		}
		models = append(models, s)
	}
	imported, err := listFolder(a.config.Folder)
	models = append(models, imported...)
	a.locked(func() {
		if a.given.Place == elsewhere {
			models = append(models, a.given)
		}
	})
	return models, err
}

func (a *App) find(id string) (stored, error) {
	models, err := a.library()
	if err != nil {
		return stored{}, err
	}
	if i := slices.IndexFunc(models, func(m stored) bool { return m.ID == id }); i >= 0 {
		return models[i], nil
	}
	return stored{}, server.Refuse(http.StatusNotFound, "no model has the ID %.40q; it may have been deleted", id)
}

// sameFile compares paths by os.Stat, or by os.Lstat to tell links to one file apart.
func sameFile(stat func(string) (os.FileInfo, error), a, b string) bool {
	first, firstErr := stat(a)
	second, secondErr := stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (a *App) models(*http.Request) (any, error) {
	models, err := a.library()
	if err != nil {
		return nil, err
	}
	type offer struct {
		catalog.Entry
		Fit catalog.Fit `json:"fit"`
	}
	var facts machine.Facts
	var speeds catalog.Speeds
	a.locked(func() { facts, speeds = a.facts, a.speeds })
	limit := a.config.Options.Memory
	var offers []offer
	for _, entry := range catalog.Entries() {
		offers = append(offers, offer{entry, entry.Fit(facts, speeds, limit)})
	}
	host := dict{"memory": min(facts.AvailableMemory, cmp.Or(limit, facts.AvailableMemory)), "threads": facts.Threads, "disk_speed": nil, "disk_free": nil}
	if speeds.Disk > 0 {
		host["disk_speed"] = speeds.Disk
	}
	if free, err := machine.FreeSpace(a.config.Hub.Dir); err == nil {
		host["disk_free"] = free
	}
	return dict{"stored": models, "catalog": offers, "machine": host}, nil
}

func (a *App) delete(request byID) error {
	if a.activity().Loading { // which may take minutes, unlike anything else that holds the lock
		return server.Refuse(http.StatusConflict, "a model is being loaded; try again when that has ended")
	}
	a.changing.Lock()
	defer a.changing.Unlock()
	m, err := a.find(request.ID)
	if err != nil {
		return err
	}
	defer a.locked(func() { a.revision++ })
	switch info, loaded := a.server.Loaded(); {
	case m.Place == elsewhere:
		return server.Refuse(http.StatusForbidden, "%s is outside the model folders, so it cannot be deleted from here", m.Name)
	case loaded && sameFile(os.Stat, info.Path, m.path):
		return server.Refuse(http.StatusConflict, "%s is in use; unload it first", m.Name)
	case a.isDownloading(m.ID):
		return server.Refuse(http.StatusConflict, "%s is being downloaded; cancel that first", m.Name)
	}
	forgetErr := a.forgetModel(m) // while the file still tells which prompts are its own
	if m.Place == inFolder {
		err = removeFromFolder(a.config.Folder, m)
	} else {
		_, err = a.config.Hub.Remove(m.ID)
	}
	return errors.Join(err, forgetErr)
}

// Survey notes, in the background, what memory is free, and measures the machine if that has not been done.
// With a model loaded it does nothing, as the estimates are for one that takes its place.
func (a *App) Survey() {
	a.tasks.Go(func() {
		a.changing.Lock()
		defer a.changing.Unlock()
		facts, err := machine.Read()
		if _, loaded := a.server.Loaded(); loaded || err != nil {
			return // the last facts stand
		}
		speeds, known := catalog.Remembered(a.config.Hub.Dir, facts)
		if !known && a.config.Measure != nil && !a.activity().Busy {
			a.locked(func() { a.measuring = true })
			speeds, _ = a.config.Measure(a.life, a.config.Hub.Dir, facts, a.config.Options.Memory) // the page shows what is unmeasured
		}
		a.locked(func() { a.facts, a.speeds, a.measuring, a.revision = facts, speeds, false, a.revision+1 })
	})
}
