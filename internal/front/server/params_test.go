package server

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/bigmoe/bigmoe"
)

func FuzzRequest(f *testing.F) {
	f.Add(`{"prompt":["a"],"stop":"b","seed":-5,"top_k":1e2,"n":1}`)
	f.Add(`{"messages":[{"role":"assistant","content":[{"type":"text","text":"a"}],"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{}"}}]}],"tools":[{"function":{"name":"f"}}]}`)
	f.Add(`{"system":"s","messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"1"}]}],"output_config":{"format":{"type":"json_schema","schema":{}}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		if checkJSON([]byte(body)) != nil {
			return
		}
		if !json.Valid([]byte(body)) {
			t.Fatal("bad JSON passed")
		}
		for _, read := range []func(*job, params){readChatCompletion, readCompletion, readMessages} {
			j := &job{Request: bigmoe.Request{Sampling: &bigmoe.Sampling{}}}
			err := readParams([]byte(body), func(p params) { read(j, p) })
			if e, ok := errors.AsType[*apiError](err); err != nil && (!ok || e.status != 400) {
				t.Fatalf("not the request's fault: %v", err)
			}
			if err == nil && (j.format == nil || j.MaxTokens < 0 || (j.Prompt == "") == (len(j.Messages) == 0)) {
				t.Fatalf("accepted as %+v", j)
			}
		}
	})
}
