package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
)

// efforts are those that the APIs know, from the least.
var efforts = []string{"minimal", "low", "medium", "high", "xhigh", "max"}

// learnEfforts returns the efforts that mean to the template what they say, from the least.
func (t *Template) learnEfforts() (taken []string) {
	render := func(effort string) string {
		c := conversation{thinking: base.ThinkingOn, effort: effort, turns: []turn{{role: "user", content: "?"}}}
		text, _ := t.execute(context.Background(), &c) // one that is refused renders nothing
		return text
	}
	if strings.Contains(render("?effort?"), "?effort?") { // it prints any word, but the model was trained with these
		return []string{"low", "medium", "high"}
	}
	usual, differs := render(""), false
	var unnamed []string // below the least that the template names
	for _, effort := range efforts {
		switch text := render(effort); {
		case text == "":
		case strings.Contains(t.source, "'"+effort+"'") || strings.Contains(t.source, `"`+effort+`"`):
			if taken, differs = append(taken, effort), differs || text != usual; text == usual {
				unnamed = nil
			}
		case taken == nil:
			unnamed = append(unnamed, effort)
		}
	}
	if !differs {
		return nil
	}
	// If no named effort is the default, the named ones add to it, and it stands for all below them.
	return append(unnamed, taken...)
}

// nearestEffort returns what to give the template, and a notice if that is not what was asked for. A tie goes to the greater.
func (t *Template) nearestEffort(asked string) (effort, notice string) {
	taken, at := t.efforts(), slices.Index(efforts, asked)
	switch {
	case asked == "" || slices.Contains(taken, asked):
		return asked, ""
	case !strings.Contains(t.source, t.code.effortVariable()) || taken == nil && at >= 0:
		return "", "this model has no setting for reasoning effort"
	case at < 0: // a word of the template's own
		return asked, ""
	}
	distance := func(effort string) int {
		return max(2*(at-slices.Index(efforts, effort))+1, 2*(slices.Index(efforts, effort)-at))
	}
	effort = slices.MinFunc(taken, func(a, b string) int { return distance(a) - distance(b) })
	return effort, fmt.Sprintf("this model has no reasoning effort %q; it is given the nearest, %q", asked, effort)
}
