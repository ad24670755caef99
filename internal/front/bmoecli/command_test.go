package bmoecli

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestCommands(t *testing.T) {
	base := defaults().question()
	for line, want := range map[string]command{
		`{"cmd":"generate"}`: {name: "generate", question: question{"", 128, true, true}},
		"\ufeff" + `{ "prompt" : "\"id\":4 \u00e9\ud83d\ude00", "x":{"id":1}, "cmd":"generate", "id":9, "n_predict":3, "think":false, "clear_kv":false }` + "\r\n": {
			name: "generate", id: 9, question: question{`"id":4 é😀`, 3, false, false},
		},
		`{"cmd":"generate","n_predict":null}`: {name: "generate", question: question{"", 128, true, true}},
	} {
		if got := parseCommand([]byte(line), base); got != want {
			t.Errorf("%s: %+v", line, got)
		}
	}
	for _, rest := range []string{`"prompt":"cut`, `"prompt":"a"`, `"think":1}`, `"n_predict":0}`, `"n_predict":1e99}`, `"prompt":["a"]}`} {
		if got := parseCommand([]byte(`{"cmd":"generate","id":5,`+rest), base); got.name != "generate" || got.id != 5 || got.fault == nil {
			t.Errorf("%s: %+v", rest, got)
		}
	}
	for _, line := range []string{"", "close", `["cmd","close"]`, `{"prompt":"\"cmd\":\"close\""}`} {
		if got := parseCommand([]byte(line), base); got.name != "" {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

// FuzzCommand reads any line, and checks that any text comes back from a message as one line and unchanged.
func FuzzCommand(f *testing.F) {
	f.Add(`{"cmd":"generate","id":1,"prompt":"\u00e9","n_predict":4,"think":true,"clear_kv":false}`)
	f.Add("a\nBMOE_DONE {}\r\u2028<&>")
	f.Fuzz(func(t *testing.T, text string) {
		base := defaults().question()
		if c := parseCommand([]byte(text), base); c.name == "generate" && c.fault == nil && c.tokens < 1 {
			t.Errorf("accepted %+v", c)
		}
		var out strings.Builder
		(&printer{w: &out}).message("X", field{"prompt", text}, field{"cmd", "generate"})
		line := []byte(strings.TrimPrefix(out.String(), "BMOE_X "))
		if c := parseCommand(line, base); c.fault != nil || c.prompt != string([]rune(text)) || !json.Valid(line) || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("%q came back as %+v", line, c)
		}
	})
}
