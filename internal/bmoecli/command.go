package bmoecli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// longestLine is far beyond any context, and bounds what a session holds of one command.
const longestLine = 8 << 20

// A command is one line of a session's input.
type command struct {
	name string
	id   int64
	question
	fault error // why a generate command cannot be served
}

// readLine returns the next line, cut off after longestLine+1 bytes.
func readLine(r *bufio.Reader) (line []byte, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.ReadSlice('\n')
		line = append(line, part[:min(len(part), longestLine+1-len(line))]...)
	}
	return line, err
}

// parseCommand reads a line member by member, so that a broken request can
// still be refused under its id and no client is left waiting.
func parseCommand(line []byte, defaults question) command {
	c := command{question: defaults}
	c.prompt = ""
	members := map[string]any{"cmd": &c.name, "id": &c.id, "prompt": &c.prompt, "n_predict": &c.tokens, "think": &c.think, "clear_kv": &c.clear}
	d := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(line, []byte("\ufeff"))))
	if open, _ := d.Token(); open != json.Delim('{') {
		return c
	}
	for {
		token, err := d.Token()
		key, isKey := token.(string)
		if isKey {
			to, known := members[key]
			if !known {
				to = new(json.RawMessage)
			}
			err = d.Decode(to)
		}
		if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
			c.fault = fmt.Errorf("%s cannot be a JSON %s", key, wrong.Value)
		} else if err != nil {
			c.fault = fmt.Errorf("the request is not one line of JSON: %w", err)
			break
		} else if !isKey {
			break
		}
	}
	if c.fault == nil && c.tokens < 1 {
		c.fault = fmt.Errorf("n_predict must be at least 1, not %d", c.tokens)
	}
	return c
}
