package bmoecli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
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

// readLine returns the next line. Of one that is too long it keeps the first longestLine bytes and the last few.
func readLine(r *bufio.Reader) (line []byte, err error) {
	const ending = 1024
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.ReadSlice('\n')
		if line = append(line, part...); len(line) > longestLine+ending {
			line = append(line[:longestLine], line[len(line)-ending:]...)
		}
	}
	return line, err
}

// idMember cannot match inside a JSON string, where quotes are escaped.
var idMember = regexp.MustCompile(`,\s*"id"\s*:\s*(-?[0-9]+)`)

// recoverFrom completes a command from the end of a line that was too long. Only a prompt makes one so.
func (c *command) recoverFrom(ending []byte) {
	c.name = cmp.Or(c.name, "generate")
	if match := idMember.FindSubmatch(ending); match != nil {
		c.id, _ = strconv.ParseInt(string(match[1]), 10, 64)
	}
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
