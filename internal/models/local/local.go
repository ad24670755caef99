// Package local lists the models on this machine, and finds them by name: those in Hugging Face's cache, in a folder
// of the user's, and in the folders of Ollama, LM Studio and llama.cpp. It only ever reads those three programs' files.
package local

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/hub"
	"github.com/bigmoe/bigmoe/internal/sys/paths"
)

// A Place says whose a model is.
type Place string

// The places, in the order in which they win a name that several models have.
const (
	Elsewhere Place = "elsewhere" // named by its path
	InCache   Place = "cache"
	InFolder  Place = "folder"
	Ollama    Place = "ollama"
	LMStudio  Place = "lmstudio"
	LlamaCpp  Place = "llama.cpp"
)

var owners = map[Place]string{
	Elsewhere: "the command line", InCache: "Hugging Face's cache", InFolder: "your folder", Ollama: "Ollama", LMStudio: "LM Studio", LlamaCpp: "llama.cpp",
}

// Owner returns the words for a place.
func (p Place) Owner() string { return owners[p] }

// Foreign reports whether the place is another program's.
func (p Place) Foreign() bool { return p == Ollama || p == LMStudio || p == LlamaCpp }

// A Model is a model on the disk, whole or not.
type Model struct {
	ID      string
	Name    string // as its owner shows it
	APIName string // which no other model in the same listing has
	Place   Place
	Entry   string // of the catalog
	// Bytes are on the disk, of Total, which may be 0 for unknown.
	Bytes, Total int64
	Modified     time.Time
	Complete     bool
	Resumable    bool
	Link         bool   // in the user's folder, to a file outside it
	Problem      string // why it cannot be loaded, if its listing shows that
	// Files are its shards. Locate returns what to open.
	Files []string
	// System is the system prompt that its owner gives it.
	System string
	// Template is the one that Ollama keeps beside its file.
	Template base.GoTemplate

	parameters []byte // Ollama's, as JSON
	aliases    []string
	origin     hub.Model // its repository and file, if those are known
}

// Path returns a model's first file, if it has one.
func (m Model) Path() string {
	if len(m.Files) == 0 {
		return ""
	}
	return m.Files[0]
}

// Amount says how much of a model is there.
func (m Model) Amount() string {
	switch {
	case m.Complete:
		return size.Format(m.Bytes)
	case m.Total > 0:
		return fmt.Sprintf("%s of %s, unfinished", size.Format(m.Bytes), size.Format(m.Total))
	}
	return size.Format(m.Bytes) + ", unfinished"
}

// A Library is the places in which to look. Any but Hub may be empty.
type Library struct {
	Hub    *hub.Hub
	Folder string // the user's own
	Others Others
	// Dir is for what is kept about models: see Locate and Inspector.
	Dir string
	// Unreadable is told of each folder that could not be listed. Its models are left out.
	Unreadable func(error)
}

// Others are the folders of other programs.
type Others struct {
	Ollama, LlamaCpp []string
	LMStudio         string
	LMStudioIndex    string // the file that has its names for models
}

// FromEnv returns the library of the user who runs this program.
func FromEnv() (*Library, error) {
	h, err := hub.FromEnv()
	if err != nil {
		return nil, err
	}
	l := &Library{Hub: h, Others: Others{Ollama: ollamaFolders("/"), LlamaCpp: llamaCppFolders()}}
	l.Others.LMStudio, l.Others.LMStudioIndex = lmStudioFolder()
	l.Dir, _ = paths.InData() // without one, nothing is kept
	return l, nil
}

// List returns every model, and first the given ones that are in no folder. It reads no model's file.
func (l *Library) List(given ...Model) ([]Model, error) {
	cached, err := l.listCache()
	if err != nil {
		return nil, err
	}
	all := slices.Concat(given, cached, l.listFolder())
	for _, dir := range l.Others.Ollama {
		all = append(all, l.listOllama(dir)...)
	}
	all = append(all, l.listLMStudio()...)
	for _, dir := range l.Others.LlamaCpp {
		all = append(all, l.listLlamaCpp(dir)...)
	}

	var models []Model
	seen := map[string]bool{}
	for _, m := range all {
		if !seen[m.ID] && (m.Place != InFolder || !hasOwner(m, all)) {
			seen[m.ID], models = true, append(models, m)
		}
	}
	slices.SortStableFunc(models, func(a, b Model) int {
		order := []Place{Elsewhere, InCache, InFolder, Ollama, LMStudio, LlamaCpp}
		return cmp.Compare(slices.Index(order, a.Place), slices.Index(order, b.Place))
	})
	markCatalog(models)
	nameForAPIs(models)
	return models, nil
}

func (l *Library) listCache() (models []Model, err error) {
	cached, err := l.Hub.List()
	for _, c := range cached {
		if !shardname.IsDraft(c.File) {
			models = append(models, l.Cached(c))
		}
	}
	return models, err
}

// Cached describes one of the Hub's models.
func (l *Library) Cached(c hub.Model) Model {
	m := Model{
		ID: c.ID, Name: c.Name, Place: InCache, Bytes: c.Bytes, Total: c.Total, Modified: c.Modified,
		Complete: c.Complete, Resumable: !c.Complete && c.Source != "", Files: l.Hub.Files(c), origin: c,
	}
	if l.Hub.ByLlamaCpp(c) {
		m.Place, m.Resumable = LlamaCpp, false
	}
	return m
}

// markCatalog notes which models need not be downloaded for an entry of the catalog.
func markCatalog(models []Model) {
	for i, m := range models {
		for _, entry := range catalog.Entries() {
			if (m.Place == InCache || m.Usable() == nil) && len(entry.Name().Among([]hub.Model{m.origin})) > 0 {
				models[i].Entry = entry.ID
			}
		}
	}
}

// Usable returns why a model cannot be loaded, as far as its listing shows.
func (m Model) Usable() error {
	switch {
	case m.Problem != "":
		return fmt.Errorf("%s cannot be loaded: %s", m.Name, m.Problem)
	case !m.Complete:
		return fmt.Errorf("%s is not all here; finish downloading or copying it", m.Name)
	}
	return nil
}

// At returns the listed model whose first file is at path, or else one that is Elsewhere.
func At(models []Model, path string) Model {
	// Links are not followed: two models in the cache can link to the same first shard.
	file, err := os.Lstat(path)
	for _, m := range models {
		if m.Place == Ollama || m.Usable() != nil { // several of Ollama's can share a blob, and the loader says best what a file lacks
			continue
		} else if first, firstErr := os.Lstat(m.Path()); err == nil && firstErr == nil && os.SameFile(file, first) {
			return m
		}
	}
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd()
		path = dir + string(filepath.Separator) + path // not cleaned, as ".." may follow a link
	}
	m := Model{ID: "given", Name: shardname.Model(path), Place: Elsewhere, Complete: true, Files: []string{path}}
	around := filepath.Dir(path)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		around = path
	} else if err == nil {
		m.Bytes = info.Size()
	}
	for _, whole := range new(Library).modelsIn(around) { // with all its shards
		if around == path || whole.Name == m.Name {
			m.Name, m.Bytes = whole.Name, whole.Bytes
		}
	}
	m.APIName = m.Name
	return m
}

// Remove deletes a model of the cache or of the user's folder. Of a link it deletes only the link.
func (l *Library) Remove(m Model) (freed int64, err error) {
	if err := m.Deletable(); err != nil {
		return 0, err
	} else if m.Place == InCache {
		return l.Hub.Remove(m.ID)
	}
	for _, file := range m.Files {
		if info, statErr := os.Lstat(file); statErr == nil && info.Mode().IsRegular() {
			freed += info.Size()
		}
		err = errors.Join(err, os.Remove(file))
	}
	return freed, err
}

// Deletable returns why BigMoe leaves a model alone, if it does.
func (m Model) Deletable() error {
	const leftAlone = "%s belongs to %s, and BigMoe never deletes another program's files; %s"
	switch m.Place {
	case Ollama:
		return fmt.Errorf(leftAlone, m.Name, m.Place.Owner(), "use `ollama rm`")
	case LMStudio:
		return fmt.Errorf(leftAlone, m.Name, m.Place.Owner(), "delete it there, under My Models")
	case LlamaCpp:
		return fmt.Errorf(leftAlone, m.Name, m.Place.Owner(), "it is at "+cmp.Or(m.Path(), "models--"+strings.ReplaceAll(m.origin.Repo, "/", "--")+" in the cache"))
	case Elsewhere:
		return fmt.Errorf("%s is outside the model folders, so it cannot be deleted from here", m.Name)
	}
	return nil
}

// readDir takes a folder that is not there for an empty one.
func (l *Library) readDir(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && l.Unreadable != nil {
		l.Unreadable(err)
	}
	return entries
}

// below returns the paths so many folders down from dir, with slashes. It follows links, and skips what is hidden.
func (l *Library) below(dir string, depth int) (found []string) {
	for _, entry := range l.readDir(dir) {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
		case depth == 1:
			found = append(found, name)
		case !entry.Type().IsRegular():
			for _, rest := range l.below(filepath.Join(dir, name), depth-1) {
				found = append(found, name+"/"+rest)
			}
		}
	}
	return found
}

// readSmall returns the start of another program's settings or manifest, or nothing.
func readSmall(path string) []byte {
	const most = 16 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a pipe would wait
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, most))
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendln(nil, parts...)))
}

func envPath(name string) string { return expandHome(hub.Clean(os.Getenv(name))) }

// expandHome returns nothing for a path in a home folder that is not known.
func expandHome(path string) string {
	path, err := paths.ExpandHome(path)
	if err != nil {
		return ""
	}
	return path
}
