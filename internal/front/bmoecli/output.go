package bmoecli

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/bigmoe/bigmoe/internal/base"
	"github.com/bigmoe/bigmoe/internal/front/console"
)

// unmeasured is written for a figure that was not measured, since 0 would pass for one that was.
const unmeasured = -1

// figure returns m in the given unit.
func figure[T ~int64 | ~float64](m base.Maybe[T], unit float64) float64 {
	if !m.Known {
		return unmeasured
	}
	return float64(m.Value) / unit
}

// per is a/b, and 0 where there is nothing to divide among.
func per(a, b float64) float64 {
	switch {
	case a == unmeasured:
		return unmeasured
	case b <= 0:
		return 0
	}
	return a / b
}

// A field is a key and its value. Clients depend on the order of keys and on each number's decimals.
type field struct {
	key   string
	value any
}

func decimals(places int, x float64) json.Number {
	return json.Number(strconv.FormatFloat(x, 'f', places, 64))
}

// A printer is standard output. It keeps the first error.
type printer struct {
	w   io.Writer
	err error
}

func (p *printer) printf(format string, args ...any) {
	if p.err == nil {
		p.err = console.Write(p.w, fmt.Sprintf(format, args...))
	}
}

// message prints one line of the protocol.
func (p *printer) message(kind string, fields ...field) {
	members := make([]string, len(fields))
	for i, f := range fields {
		var value strings.Builder
		encoder := json.NewEncoder(&value)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(f.value); err != nil && p.err == nil {
			p.err = err
		}
		members[i] = `"` + f.key + `":` + strings.TrimSuffix(value.String(), "\n")
	}
	p.printf("BMOE_%s {%s}\n", kind, strings.Join(members, ","))
}
