package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/session/statestore"
)

func (a *app) cacheCommand() *cobra.Command {
	var dir string
	inStore := func(do func(statestore.Folder) error) func(*cobra.Command, []string) error {
		return func(*cobra.Command, []string) error {
			folder, err := statestore.FolderAt(dir)
			if err != nil {
				return err
			}
			return do(folder)
		}
	}
	cmd := &cobra.Command{
		Use:   "cache",
		Short: "Show where prompts are stored and their size; `cache clear` deletes them",
		Args:  cobra.NoArgs,
		RunE: inStore(func(folder statestore.Folder) error {
			_, err := fmt.Fprintf(a.stdout, "%s of stored prompts in %s\n", size.Format(folder.Size()), folder)
			return err
		}),
	}
	cmd.PersistentFlags().StringVar(&dir, "state-dir", "", "the store in `DIR` (default: the one in the user's cache)")
	cmd.AddCommand(&cobra.Command{
		Use:     "clear",
		Aliases: []string{"clean", "purge"},
		Short:   "Delete every stored prompt; models stay",
		Args:    cobra.NoArgs,
		RunE: inStore(func(folder statestore.Folder) error {
			before := folder.Size()
			if err := folder.Forget(""); err != nil {
				return err
			}
			a.status.Printf("Deleted the stored prompts in %s, which freed %s.", folder, size.Format(before))
			return nil
		}),
	})
	return cmd
}
