package local

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/gguf/shardname"
	"github.com/bigmoe/bigmoe/internal/models/hub"
)

// Ollama keeps a model as layers, which a manifest lists:
//
//	blobs/sha256-HASH                        a layer, or a manifest
//	manifests/HOST/NAMESPACE/MODEL/TAG       a manifest
//	manifests-v2/HOST/NAMESPACE/MODEL/TAG    the same in later releases, where it may list a manifest for each runner

var (
	inUnit   = regexp.MustCompile(`(?m)^\s*Environment\s*=.*?(?:"OLLAMA_MODELS=([^"]+)"|\bOLLAMA_MODELS=(?:"([^"]+)"|([^"\s]+)))`)
	inLog    = regexp.MustCompile(`(?m)msg="server config".* OLLAMA_MODELS:(.+?) OLLAMA_[A-Z_]+:`)
	blobName = regexp.MustCompile(`^sha256-[0-9a-fA-F]{64}$`)
	// noTemplate matches what Ollama gives a base model, or one whose prompts its own code makes.
	noTemplate = regexp.MustCompile(`^\s*(\{\{-?\s*\.Prompt\s*-?\}\})?\s*$`)
)

// ollamaFolders looks for the system's files under root. Ollama's server seldom has the environment that this
// program has: on Linux it is a service, and its app has a setting for the folder, which it writes in its log.
func ollamaFolders(root string) (dirs []string) {
	if dir := envPath("OLLAMA_MODELS"); dir != "" {
		return []string{dir}
	}
	for _, log := range []string{expandHome("~/.ollama/logs/server.log"), filepath.Join(cmp.Or(os.Getenv("LOCALAPPDATA"), root), "Ollama", "server.log")} {
		if all := inLog.FindAllSubmatch(readSmall(log), -1); all != nil {
			dir, _ := strconv.Unquote(`"` + string(all[len(all)-1][1]) + `"`)
			dirs = append(dirs, dir)
		}
	}
	overrides, _ := filepath.Glob(filepath.Join(root, "etc/systemd/system/ollama.service.d/*.conf"))
	for _, unit := range append(overrides, filepath.Join(root, "etc/systemd/system/ollama.service"), filepath.Join(root, "usr/lib/systemd/system/ollama.service")) {
		for _, set := range inUnit.FindAllStringSubmatch(string(readSmall(unit)), -1) {
			dirs = append(dirs, set[1]+set[2]+set[3])
		}
	}
	dirs = append(dirs, expandHome("~/.ollama/models"), filepath.Join(root, "usr/share/ollama/.ollama/models"))
	return slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" })
}

type manifest struct {
	Layers []struct {
		MediaType, Digest string
		Size              int64
	}
	Manifests      []manifest
	Runner, Digest string // of one that is in a list
}

func (l *Library) listOllama(dir string) (models []Model) {
	for _, folder := range []string{"manifests-v2", "manifests"} {
		for _, name := range l.below(filepath.Join(dir, folder), 4) {
			var listed manifest
			if json.Unmarshal(readSmall(filepath.Join(dir, folder, name)), &listed) != nil {
				continue // as Ollama does
			}
			m := listed.forLlamaCpp(dir).model(dir)
			m.nameAsOllama(strings.Split(name, "/"))
			models = append(models, m)
		}
	}
	slices.SortStableFunc(models, byName)
	return models
}

func byName(a, b Model) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) }

// blobPath returns nothing for a digest that could lead out of the folder.
func blobPath(dir, digest string) string {
	if name := strings.Replace(digest, ":", "-", 1); blobName.MatchString(name) {
		return filepath.Join(dir, "blobs", name)
	}
	return ""
}

// forLlamaCpp takes from a list the manifest that is most likely to load, of those that were downloaded.
func (list manifest) forLlamaCpp(dir string) manifest {
	var here []manifest
	for _, child := range list.Manifests {
		if runner := child.Runner; len(child.Layers) > 0 || json.Unmarshal(readSmall(blobPath(dir, child.Digest)), &child) == nil {
			child.Runner, here = runner, append(here, child)
		}
	}
	for _, runner := range []string{"llamacpp", "ggml", ""} {
		for _, child := range here {
			if runner == "" || child.Runner == runner && child.model(dir).Complete {
				return child
			}
		}
	}
	return list
}

func (listed manifest) model(dir string) Model {
	m := Model{Place: Ollama, Complete: true, Problem: "Ollama has no weights for it on this machine, as for a cloud model"}
	var unsupported string
	for _, layer := range listed.Layers {
		path := blobPath(dir, layer.Digest)
		switch strings.TrimPrefix(layer.MediaType, "application/vnd.ollama.image.") {
		case "model":
			m.Files, m.Total, m.Problem = append(m.Files, path), m.Total+layer.Size, ""
			if info, err := os.Stat(path); err != nil {
				m.Complete = false
			} else {
				m.Bytes, m.Modified = m.Bytes+info.Size(), info.ModTime()
			}
		case "system":
			m.System = string(readSmall(path))
		case "template", "prompt":
			if source := readSmall(path); !noTemplate.Match(source) {
				m.Template.Source = string(source)
			}
		case "params":
			var lines struct{ Stop []string }
			m.parameters = readSmall(path)
			_ = json.Unmarshal(m.parameters, &lines) // a model can chat without them
			m.Template.Stop = lines.Stop
		case "adapter":
			unsupported = "Ollama applies a LoRA adapter to it, which BigMoe does not; run the model that it was made from"
		case "tensor":
			m.Bytes, unsupported = m.Bytes+layer.Size, notGGUF
		}
	}
	m.Problem = cmp.Or(unsupported, m.Problem)
	return m
}

// Sampling lays a model's PARAMETER lines over what its file recommends, unless they make no sense.
func (m Model) Sampling(recommended base.Sampling) base.Sampling {
	var lines map[string]any
	_ = json.Unmarshal(m.parameters, &lines) // most models have none
	s := recommended
	for name, field := range map[string]*float64{
		"temperature": &s.Temperature, "top_p": &s.TopP, "min_p": &s.MinP,
		"repeat_penalty": &s.RepeatPenalty, "frequency_penalty": &s.FrequencyPenalty, "presence_penalty": &s.PresencePenalty,
	} {
		if value, ok := lines[name].(float64); ok {
			*field = value
		}
	}
	for name, field := range map[string]*int{"top_k": &s.TopK, "repeat_last_n": &s.PenaltyWindow} {
		if value, ok := lines[name].(float64); ok && value >= 0 {
			*field = int(value)
		}
	}
	if s.Check() != nil {
		return recommended
	}
	return s
}

const notGGUF = "it is in safetensors or MLX format, and llama.cpp reads only GGUF; get a GGUF version of it"

// nameAsOllama takes a host, a namespace, a model and a tag, and leaves out what `ollama list` does.
func (m *Model) nameAsOllama(parts []string) {
	host, space, model, tag := strings.ReplaceAll(parts[0], "%3A", ":"), parts[1], parts[2], parts[3]
	m.Name = host + "/" + space + "/" + model + ":" + tag
	switch strings.ToLower(host) {
	case "registry.ollama.ai", "ollama.com":
		short := space + "/" + model + ":" + tag
		m.Name, m.aliases = strings.TrimPrefix(short, "library/"), []string{short, "registry.ollama.ai/" + short, "ollama.com/" + short}
	case "hf.co", "huggingface.co":
		m.origin = hub.Model{Repo: space + "/" + model, File: tag + ".gguf"}
	}
	m.ID = digest(Ollama, strings.ToLower(m.Name))
}

// Locate returns the path by which a model is opened. The shards of a model are found by their
// names, which Ollama's blobs do not have, so those get links in a folder of our own.
func (l *Library) Locate(m Model) (string, error) {
	if err := m.Usable(); err != nil || m.Place != Ollama || len(m.Files) == 1 {
		return m.Path(), err
	}
	if l.Dir == "" {
		return "", fmt.Errorf("%s is in %d parts, and there is no folder for links to them: set BIGMOE_DATA_DIR", m.Name, len(m.Files))
	}
	dir := filepath.Join(l.Dir, "links", digest(m.Files))
	links := shardname.Name{Stem: filepath.Join(dir, "model"), Extension: ".gguf", Count: int64(len(m.Files))}.Paths()
	err := os.MkdirAll(dir, 0o700)
	for i, link := range links {
		blob, absErr := filepath.Abs(m.Files[i])
		if linkErr := os.Symlink(blob, link); !errors.Is(linkErr, fs.ErrExist) {
			err = cmp.Or(err, absErr, linkErr)
		}
	}
	if err != nil {
		return "", fmt.Errorf("%s is in %d parts, which need symbolic links (on Windows, turn on Developer Mode): %w", m.Name, len(links), err)
	}
	return links[0], nil
}
