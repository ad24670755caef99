package chat

// This file learns the syntax of calls, and keeps it only if it reads back what the template writes.

import (
	"cmp"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/chat/sandbox"
)

const (
	probeKey, probeLastKey     = "qzka", "qzkb"
	probeValue, probeLastValue = "7101", "7102"
	probeString                = "qzvalue"
	probeID                    = "qzid0000" // and a digit

	probeSchema = `{"type":"object","properties":{"qzka":{"type":"string","description":"A."},"qzkb":{"type":"integer","description":"B."}},"required":[]}`
	// plainArguments has every kind of value, and awkwardArguments what a string would need escapes for.
	plainArguments   = `{"qzka":"two words","qzkb":7,"qzkc":true,"qzkd":[1.5,"a",{"b":false}],"qzke":{"c":["d"]}}`
	awkwardArguments = `{"qzka":"it's \"a\" \\d\n<é> &amp; b"}`
)

func probeTools() []tool {
	parameters, _ := sandbox.FromJSON([]byte(probeSchema))
	return []tool{{probeName, "One.", parameters}, {probeOther, "Two.", parameters}}
}

func probeCallWith(name string, position int, arguments string) call {
	v, _ := sandbox.FromJSON([]byte(arguments))
	return call{id: probeID + strconv.Itoa(position), name: name, position: position, arguments: v}
}

// probeCall has two numbers, which every syntax writes bare.
func probeCall(name string, position int) call {
	return probeCallWith(name, position, `{"qzka":7101,"qzkb":7102}`)
}

func probeTurn(calls ...call) turn { return turn{role: "assistant", calls: calls} }

func resultOf(c call) turn {
	return turn{role: "tool", content: probeResult, callID: c.id, name: c.name}
}

// identified returns a call with an ID of the shape that is being tried.
func (l *learner) identified(c call) call {
	c.id = l.ids.idOf(&c)
	return c
}

// written returns a turn of calls as the model would write it, and all that the template adds at its end.
func (l *learner) written(calls ...call) string {
	for i := range calls {
		calls[i] = l.identified(calls[i])
	}
	text := l.shown(probeTurn(calls...))
	prompt := l.after(conversation{thinking: base.ThinkingOn, tools: probeTools()})
	text = text[len(l.t.special.sharedStart(text, prompt)):]
	at := strings.Index(text, probeName)
	if at < 0 {
		return ""
	}
	text = l.afterThought(text[:at]) + text[at:]
	for stripped := ""; stripped != text; {
		stripped = text
		for _, tag := range append([]string{l.answerOpen}, l.noise...) {
			text = strings.TrimPrefix(strings.TrimLeft(text, whitespace), tag)
		}
	}
	return text
}

// learnCalls tries each shape in which a template may want calls, and reports whether one worked.
func (l *learner) learnCalls() bool {
	before := l.family
	for _, asText := range []bool{false, true} {
		for _, null := range []bool{false, true} {
			for _, ids := range []idShape{anyID, namedID} {
				l.argumentsAsText, l.nullContent, l.ids = asText, null, ids
				if l.tryCalls() && !l.lacksToldList() {
					l.learnIDs()
					return true
				}
				l.family = before
			}
		}
	}
	return false
}

var (
	slotted = strings.NewReplacer(probeName, slotName, probeOther, slotName, probeID+"0", slotID, probeID+"1", slotID)
	number  = regexp.MustCompile(`\d+`)
	// The first matches a probe's arguments in JSON, and the second in a template that printed a mapping where it wanted text.
	probeJSON   = regexp.MustCompile(`\{\s*"qzka"\s*:\s*7101\s*,\s*"qzkb"\s*:\s*7102\s*\}`)
	probePython = regexp.MustCompile(`\{'qzka': 7101, 'qzkb': 7102\}`)
)

func (l *learner) tryCalls() bool {
	s, tokens := &syntax{}, &l.t.special
	one := slotted.Replace(l.written(probeCall(probeName, 0)))
	two := l.written(probeCall(probeName, 0), probeCall(probeOther, 1))
	l.noSecondCall = !strings.Contains(two, probeOther)
	two = slotted.Replace(two)
	if one == "" || probePython.MatchString(one) {
		return false
	}
	one, two = l.findCount(s, one, two)
	arguments := probeJSON.FindString(one)
	if arguments == "" {
		if s.members, arguments = l.learnLayout(one); s.members == nil {
			return false
		}
	}
	one, two = strings.ReplaceAll(one, arguments, slotArguments), strings.ReplaceAll(two, arguments, slotArguments)

	from, to := strings.IndexAny(one, slots), strings.LastIndexAny(one, slots)+len(slotName)
	start, core, end := one[:from], one[from:to], one[to:]
	head, tail, _ := strings.Cut(core, slotArguments)
	if !strings.Contains(head, slotName) && !strings.Contains(tail, slotName) || strings.Contains(tail, slotArguments) {
		return false
	}
	start = l.learnBridge(start)
	if middle, repeated := textBetween(two, core, core); !l.noSecondCall && repeated {
		end = two[strings.LastIndex(two, core)+len(core):]
		closing := tokens.sharedStart(end, middle)
		opening := tokens.sharedEnd(start, middle[len(closing):])
		s.open, s.head, s.tail = strings.TrimSuffix(start, opening), opening+head, tail+strings.TrimRight(closing, whitespace)
		s.between = closing[len(s.tail)-len(tail):] + strings.TrimSuffix(middle[len(closing):], opening)
		s.close = l.withoutEnding(end[len(s.tail)-len(tail):])
	} else {
		l.noSecondCall, s.head, s.tail = true, start+head, tail+l.withoutEnding(end)
	}
	if l.beforeEnd(s.open+s.head) != strings.TrimRight(s.open+s.head, whitespace) { // the model would stop before its call
		return false
	} else if l.beforeEnd(s.tail+s.between) != strings.TrimRight(s.tail+s.between, whitespace) {
		l.noSecondCall, s.open, s.head, s.tail, s.between, s.close = true, "", s.open+s.head, l.beforeEnd(s.tail), "", ""
	}
	if strings.Contains(l.t.source, pythonTag) && strings.HasPrefix(s.open+s.head, "{") {
		s.aliases = []string{pythonTag}
	}
	l.calls = s.prepare(tokens, l.decorations())
	if !l.readsBack(plainArguments) || !l.readsBack("{}") {
		return false
	}
	l.learnEscapes()
	return true
}

// pythonTag is written by Llama 3 before some calls, though its template shows it only for built-in tools.
const pythonTag = "<|python_tag|>"

// findCount puts a slot for the number, if any, that rises from one call to the next.
func (l *learner) findCount(s *syntax, one, two string) (string, string) {
	has := func(text string, n int) bool { return slices.Contains(number.FindAllString(text, -1), strconv.Itoa(n)) }
	for first := range 2 {
		if !has(one, first) || has(one, first+1) || !has(two, first+1) {
			continue
		}
		earlier := l.identified(probeCall(probeName, 0))
		_, later, _ := strings.Cut(l.shown(probeTurn(earlier), resultOf(earlier), probeTurn(l.identified(probeCall(probeOther, 1)))), probeResult)
		s.firstCount, s.countsOn = first, has(slotted.Replace(later), first+1)
		slot := func(n string) string {
			if n == strconv.Itoa(first) || n == strconv.Itoa(first+1) {
				return slotCount
			}
			return n
		}
		return number.ReplaceAllStringFunc(one, slot), number.ReplaceAllStringFunc(two, slot)
	}
	return one, two
}

// learnLayout finds how arguments are written one by one. It also returns the part of the call that they are.
func (l *learner) learnLayout(one string) (_ *layout, arguments string) {
	tokens := &l.t.special
	before, rest, _ := strings.Cut(one, probeKey)
	between, rest, _ := strings.Cut(rest, probeValue)
	middle, rest, _ := strings.Cut(rest, probeLastKey)
	_, end, found := strings.Cut(rest, probeLastValue)
	if !found || trimmed(between) == "" {
		return nil, ""
	}
	if i := strings.LastIndexAny(before, slots); i >= 0 {
		before = before[i+len(slotName):]
	}
	middle, end = strings.ReplaceAll(middle, probeKey, slotKey), strings.ReplaceAll(end, probeLastKey, slotKey)
	y := &layout{after: tokens.sharedStart(middle, end), between: forEveryKind(between)}
	y.before = tokens.sharedEnd(before, middle[len(y.after):])
	y.separator = strings.TrimSuffix(middle[len(y.after):], y.before)
	member := func(key, value string) string {
		return y.before + key + between + value + strings.ReplaceAll(y.after, slotKey, key)
	}
	arguments = member(probeKey, probeValue) + y.separator + member(probeLastKey, probeLastValue)

	spelled := func(value string) string {
		text, _ := textBetween(l.written(probeCallWith(probeName, 0, `{"qzka":`+value+`,"qzkb":7102}`)), probeKey, probeLastKey)
		return strings.TrimSuffix(strings.ReplaceAll(text, probeKey, slotKey), middle)
	}
	opening, closing, _ := strings.Cut(spelled(`"`+probeString+`"`), probeString)
	switch {
	case closing != "" && opening == between+closing:
		y.quote = closing
	case closing != "" || y.after == "" || trimmed(opening) == "":
		return nil, ""
	case opening != between: // it names the type
		atoms := solid(tokens.atoms(between))
		last := atoms[len(atoms)-1].text
		last = between[strings.LastIndex(between, last):]
		for kind, value := range map[string]string{"boolean": "true", "null": "null", "array": "[]", "object": "{}"} {
			if text := spelled(value); strings.Contains(text, last) {
				y.between[kind] = text[:strings.LastIndex(text, last)+len(last)]
			}
		}
		y.between["string"] = opening
	}
	y.python = y.quote == "'" || strings.Contains(spelled(`[true]`), "True")
	return y, arguments
}

// learnBridge finds what the template writes between a turn's text and its calls. It is given what
// precedes the calls where there is no text, and returns that without any header.
func (l *learner) learnBridge(start string) string {
	saying := probeTurn(l.identified(probeCall(probeName, 0)))
	saying.content = probeText
	before, _, called := strings.Cut(cmp.Or(l.shown(saying, resultOf(saying.calls[0])), l.shown(saying)), probeName)
	before, bridge, shown := strings.Cut(before, probeText)
	if l.noTextWithCalls = !shown || !called; l.noTextWithCalls {
		if tags := l.tags(l.ending); len(tags) > 0 && l.answerOpen != "" {
			l.bridge = tags[0]
		}
		return start
	}
	if opening, ok := strings.CutPrefix(before, l.shown()); ok && l.answerOpen != "" { // text before calls may have a wrapper of its own
		l.addNoise(trimmed(l.afterThought(opening)))
	}
	bridge = slotted.Replace(bridge)
	bridge = bridge[:strings.IndexAny(bridge+slotName, slots)]
	if plain := trimmed(bridge); plain != "" && strings.HasSuffix(trimmed(start), plain) {
		start = start[strings.LastIndex(start, plain):]
	}
	if i := strings.LastIndex(bridge, start); i >= 0 {
		l.bridge = bridge[:i]
		l.addNoise(l.tags(l.bridge)...)
	}
	return start
}

// withoutEnding returns what closes calls, given all that the template writes after them.
func (l *learner) withoutEnding(end string) string {
	tokens := &l.t.special
	if shared := tokens.sharedEnd(end, l.textEnd); trimmed(shared) != "" || trimmed(l.textEnd) == "" {
		return l.beforeEnd(strings.TrimSuffix(end, shared))
	}
	// A turn with calls has an end of its own, which the vocabulary may not know as one.
	closing := end
	if atoms := tokens.atoms(end); slices.ContainsFunc(atoms, atom.isTag) {
		closing = joined(withoutLastTag(atoms))
	}
	l.addNoise(l.tags(end[len(closing):])...)
	return l.beforeEnd(closing)
}

// readsBack reports whether the parser gets these arguments from the template's rendering of them.
func (l *learner) readsBack(arguments string) bool {
	text := l.written(probeCallWith(probeName, 0, arguments))
	if at, _ := firstOf(text, l.ends); l.textEnd != "" {
		text = strings.TrimSuffix(text[:at], l.t.special.sharedEnd(text[:at], l.textEnd[len(l.ending):]))
	}
	t := Template{family: l.family}
	p := t.NewParser(Prompt{tools: []base.Tool{{Name: probeName, Parameters: []byte(probeSchema)}}}, nil)
	p.Feed([]byte(text))
	p.Finish()
	return len(p.calls) == 1 && t.sampled.find([]call{probeCallWith(probeName, 0, arguments)}, p.tools) != nil
}

func withoutCDATA(text string) string {
	if inner, ok := strings.CutPrefix(text, "<![CDATA["); ok && strings.HasSuffix(inner, "]]>") {
		return strings.TrimSuffix(inner, "]]>")
	}
	return text
}

// learnEscapes finds what the template does to raw text, or that it spoils strings.
func (l *learner) learnEscapes() {
	if l.readsBack(awkwardArguments) {
		return
	}
	if y := l.calls.members; y != nil && y.quote == "" {
		for _, y.unescape = range []func(string) string{withoutCDATA, html.UnescapeString} {
			if l.readsBack(awkwardArguments) {
				return
			}
		}
		y.unescape = nil
	}
	l.noEscapes = true
}

func (l *learner) learnIDs() {
	c := probeCall(probeName, 0)
	c.id = "call_" + strings.Repeat("x", 26)
	switch {
	case strings.Contains(l.calls.head, "functions."+slotName+":"+slotCount):
		l.ids = namedID
	case l.shown(probeTurn(c), resultOf(c)) == "":
		l.ids = nineID
	}
}

// learnGaps finds what the template does not show of tools and results.
func (l *learner) learnGaps() {
	offered := func(turns ...turn) string {
		return unmarked(l.render(conversation{tools: probeTools(), turns: append(turns, turn{role: "user", content: probeUser})}))
	}
	l.noTools = l.noTools || !strings.Contains(offered(), probeName)
	l.noSyntax = l.noCalls && strings.Contains(offered(), l.calls.opener) && !strings.Contains(offered(turn{role: "system", content: probeSystem}), l.calls.opener)

	c := l.identified(probeCall(probeName, 0))
	calling := probeTurn(c)
	if l.noCalls {
		calling = turn{role: "assistant", content: probeText}
	}
	_, prompt, shown := strings.Cut(l.shown(calling, resultOf(c)), probeResult)
	l.noResults = !shown
	if _, history, _ := strings.Cut(l.shown(calling, resultOf(c), calling), probeResult); history != "" {
		if extra := solid(l.t.special.atoms(prompt[len(l.t.special.sharedStart(prompt, history)):])); len(extra) == 1 && extra[0].kind == tagAtom {
			l.resumption = extra[0].text
		}
	}
}
