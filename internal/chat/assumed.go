package chat

// This file has the syntaxes of templates that cannot write a call, so that none can be learned.

import (
	"regexp"
	"strings"
)

// These match how a template that shows tools tells the model to call them.
var (
	toldList   = regexp.MustCompile(`(` + tagPattern + `) followed by a JSON list`)
	toldObject = regexp.MustCompile(`(` + tagPattern + `)\s*\{\s*"name":[^\n]*?"(arguments|parameters)":[^\n]*?\}\s*(` + tagPattern + `)`)
	toldTags   = regexp.MustCompile(`(?s)(` + tagPattern + `)\s*<function=.*?<parameter=.*?</function>\s*(` + tagPattern + `)`)
)

const (
	plainOpener = "<tool_call>"
	namedJSON   = `{"name": "` + slotName + `", "arguments": `
	lfmOpener   = "<|tool_call_start|>"
)

// told returns the start of a prompt that offers tools.
func (l *learner) told() string {
	told := unmarked(l.render(conversation{tools: probeTools(), turns: []turn{{role: "user", content: probeUser}}}))
	return told[:min(len(told), 4*maxProbed)]
}

// lacksToldList reports whether the template asks for a list of calls but writes none, as Ollama's for Granite 3 does. The model does as it is told.
func (l *learner) lacksToldList() bool {
	return !strings.Contains(l.calls.open, "[") && toldList.MatchString(l.told())
}

// assumeCalls takes the syntax that the template tells the model of or, failing that, the one that most models know.
func (l *learner) assumeCalls() {
	told := l.told()
	s := &syntax{head: plainOpener + "\n" + namedJSON, tail: "}\n</tool_call>", between: "\n"}
	l.noCalls, l.bridge = true, "\n"
	if found := toldTags.FindStringSubmatch(told); found != nil {
		s.head, s.tail = found[1]+"\n<function="+slotName+">\n", "</function>\n"+found[2]
		s.members = &layout{before: "<parameter=", between: forEveryKind(">\n"), after: "\n</parameter>\n"}
	} else if found := toldObject.FindStringSubmatch(told); found != nil && !strings.Contains(found[0], probeName) {
		s.head, s.tail = found[1]+"\n"+strings.Replace(namedJSON, "arguments", found[2], 1), "}\n"+found[3]
	} else if found := toldList.FindStringSubmatch(told); found != nil { // Granite 3
		s = &syntax{open: found[1] + "[", head: namedJSON, tail: "}", between: ", ", close: "]", aliases: []string{plainOpener}}
	} else if strings.Contains(told, "<|tool_list_start|>") || l.t.special.longest(lfmOpener) > 0 { // LFM2
		s = &syntax{open: lfmOpener + "[", head: slotName + "(", tail: ")", between: ", ", close: "]<|tool_call_end|>"}
		s.members, l.bridge = &layout{between: forEveryKind("="), separator: ", ", quote: "'", python: true}, ""
	} else {
		l.noTools = true // whatever it says of them would be at odds with our syntax
	}
	l.calls = s.prepare(&l.t.special, l.decorations())
}
