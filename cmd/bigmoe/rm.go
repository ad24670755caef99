package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/hub"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
)

func (a *app) rmCommand() *cobra.Command {
	var stateDir string
	cmd := &cobra.Command{
		Use:   "rm NAME...",
		Short: "Delete a downloaded model, and its stored prompts",
		Long: "NAME is a name or an ID from `bigmoe list`, or whatever the model was pulled by, and must fit one model.\n" +
			"Rm deletes no model outside Hugging Face's cache, and no file that another model uses.",
		Args: needsName,
		RunE: func(_ *cobra.Command, args []string) error { return a.rm(args, stateDir) },
	}
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "delete its stored prompts in `DIR` too")
	return cmd
}

// rm removes nothing unless every name is clear.
func (a *app) rm(names []string, stateDir string) error {
	h, err := hub.FromEnv()
	if err != nil {
		return err
	}
	models, err := h.List()
	if err != nil {
		return err
	}
	var named []hub.Model
	for _, text := range names {
		m, err := onlyMatch(h, models, text)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(named, func(other hub.Model) bool { return other.ID == m.ID }) {
			named = append(named, m)
		}
	}
	var left error // prompts that cannot be deleted do not keep a model on the disk
	for _, m := range named {
		left = errors.Join(left, forgetModel(m, stateDir))
		freed, err := h.Remove(m.ID)
		if err != nil {
			return errors.Join(left, err)
		}
		a.status.Printf("Removed %s, which freed %s.", m.Name, size.Format(freed))
	}
	return left
}

// forgetModel deletes a model's prompts from the default store and from the one in stateDir.
func forgetModel(m hub.Model, stateDir string) (err error) {
	for _, dir := range slices.Compact([]string{"", stateDir}) {
		if m.Complete {
			err = errors.Join(err, statestore.InFolder(dir, func(f statestore.Folder) error { return f.ForgetModel(m.Path) }))
		}
	}
	if err != nil {
		err = fmt.Errorf("deleting the stored prompts of %s: %w", m.Name, err)
	}
	return err
}

func onlyMatch(h *hub.Hub, models []hub.Model, text string) (hub.Model, error) {
	name, err := catalog.Parse(h, text)
	var found []hub.Model
	if path, local := hub.Local(text); local {
		found = slices.DeleteFunc(slices.Clone(models), func(m hub.Model) bool { return m.Path != path })
		err = fmt.Errorf("%s is a path, and rm deletes only downloads: give a name or an ID from `bigmoe list`", path)
	} else if err == nil {
		found = name.Among(models)
		err = fmt.Errorf("%s is %w; `bigmoe list` shows what is", text, hub.ErrNotDownloaded)
	} else if errors.Is(err, hub.ErrNotAName) {
		found = slices.DeleteFunc(slices.Clone(models), func(m hub.Model) bool { return m.Name != hub.Clean(text) })
	}
	switch len(found) {
	case 0:
		return hub.Model{}, err
	case 1:
		return found[0], nil
	}
	var choices strings.Builder
	for _, m := range found {
		fmt.Fprintf(&choices, "\n  %s  %s, %s, from %s", m.ID, m.Name, amount(m), m.Modified.Format("2006-01-02"))
	}
	return hub.Model{}, fmt.Errorf("%s fits %d models; give the ID of each one to remove:%s", text, len(found), &choices)
}
