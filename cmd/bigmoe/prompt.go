package main

import (
	"errors"
	"os"
	"slices"
	"strings"
)

// readPrompt joins standard input, a file and the words of the command line. The question comes last, as in Ollama.
func (a *app) readPrompt(file string, words []string, raw bool) (prompt string, err error) {
	var piped, filed string
	if file != "" && file != "-" { // first, so that a wrong name is refused without a wait
		if filed, err = a.readText(file, ""); err != nil {
			return "", err
		}
	}
	switch {
	case file == "-", file == "" && len(words) == 0:
		piped, err = a.readText("-", "")
	case a.inputAddsTo(file):
		piped, err = a.readText("-", " Its text joins the prompt; to leave it out, add <"+os.DevNull+" to the command.")
	}
	if err != nil {
		return "", err
	}
	parts := slices.DeleteFunc([]string{piped, filed, strings.Join(words, " ")}, func(part string) bool { return strings.TrimSpace(part) == "" })
	if len(parts) == 0 {
		return "", errors.New("the prompt is empty")
	}
	if raw {
		return strings.Join(parts, "\n"), nil
	}
	for i, part := range parts {
		parts[i] = strings.TrimRight(part, " \t\n")
	}
	return strings.Join(parts, "\n\n"), nil
}

// inputAddsTo reports whether standard input may hold text, and is not that file under another name.
// A device holds none: it is a terminal or the null device, which nohup opens so that reading it fails.
func (a *app) inputAddsTo(file string) bool {
	input, err := a.stdin.Stat()
	if err != nil || input.Mode()&os.ModeDevice != 0 {
		return false
	}
	named, err := os.Stat(file)
	return err != nil || !os.SameFile(input, named)
}
