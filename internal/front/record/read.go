package record

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bigmoe/bigmoe/internal/expertcache"
)

// The limits of a trace that is read.
const (
	maxRows        = 20_000_000
	maxLine        = 16 << 10
	maxExperts     = 1 << 12 // of a layer
	maxAllExperts  = 1 << 18
	maxExpertBytes = 1 << 32
	maxAllBytes    = 1 << 43
)

// Routes is what a route trace asks of a cache.
type Routes struct {
	Model         string
	Lossy         bool
	Experts, Used int
	// PromptTokens and DecodedTokens are summed over all turns.
	PromptTokens, DecodedTokens int

	// An expert's key is its layer's place in expertBytes, times Experts, plus its number.
	expertBytes []int64
	demands     []expertcache.Demand
	visits      []visit
}

// A visit is one batch's stay in one layer.
type visit struct {
	end    int // of its demands, which begin where the previous visit's end
	opens  int // the tokens of its batch, if it is that batch's first visit
	decode bool
}

// Bytes returns the size of all experts.
func (r *Routes) Bytes() (bytes int64) {
	for _, b := range r.expertBytes {
		bytes += b * int64(r.Experts)
	}
	return bytes
}

func (r *Routes) size(key expertcache.Key) int64 { return r.expertBytes[int(key)/r.Experts] }

// ReadRoutes reads a route trace, with or without its last column.
func ReadRoutes(source io.Reader) (*Routes, error) {
	lines := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	p, number := parser{layerOf: map[int]int{}}, 1
	for ; lines.Scan(); number++ {
		if err := p.line(lines.Text()); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch p.endVisit(); {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d: too long for a route trace", number)
	case lines.Err() != nil:
		return nil, lines.Err()
	case p.DecodedTokens == 0:
		return nil, errors.New("the trace has no generated token to replay: record one with bigmoe run --route-trace")
	}
	return &p.Routes, nil
}

// A row is one token's choice of one expert.
type row struct{ turn, phase, layer, slot, expert, dropped int }

type parser struct {
	Routes
	begun   bool
	layerOf map[int]int // a layer's place in expertBytes, by its number
	columns []string
	rows    int

	pending     []row // of the open visit
	batch       row   // the first of the open batch
	firstVisit  int   // of the open batch
	visitedUpTo []int // by layer: the number of visits when its latest ended
	demandOf    []int // by expert: its latest demand, counted from 1
}

func (p *parser) line(text string) error {
	switch text = strings.TrimSpace(text); {
	case strings.Trim(text, ",") == "":
		return nil
	case !p.begun:
		if p.begun = true; strings.TrimRight(text, ",") != routeVersion { // a spreadsheet pads every line
			return fmt.Errorf("a route trace begins with %q, not %.24q", routeVersion, text)
		}
		return nil
	case text[0] == '#' && p.columns == nil:
		return p.preamble(strings.TrimRight(text, ","))
	case text[0] == '#':
		return errors.New("a preamble among the rows: replay one trace at a time")
	case p.columns == nil:
		return p.header(text)
	}
	r, err := p.row(text)
	if err == nil {
		p.add(r)
	}
	return err
}

// whole parses a number from 0 to most.
func whole(name, text string, most int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, fmt.Errorf("%s must be a whole number from 0 to %d, not %.24q", name, most, text)
	}
	return n, nil
}

func (p *parser) preamble(text string) error {
	values := map[string]string{}
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		values[name] = value
	}
	var err error
	number := func(name string, most int64) int64 {
		n, bad := whole(name, values[name], most)
		err = errors.Join(err, bad)
		return n
	}
	p.Lossy = p.Lossy || values["lossless"] == "0"
	switch {
	case values["n_expert"] != "":
		p.Model, p.Experts, p.Used = values["model"], int(number("n_expert", maxExperts)), int(number("n_expert_used", maxExperts))
	case values["layer"] != "":
		layer, bytes := int(number("layer", maxAllExperts)), number("expert_bytes", maxExpertBytes)
		if _, twice := p.layerOf[layer]; twice {
			return fmt.Errorf("layer %d is described twice", layer)
		} else if bytes > 0 {
			p.layerOf[layer], p.expertBytes = len(p.expertBytes), append(p.expertBytes, bytes)
		}
	}
	return err
}

func (p *parser) header(text string) error {
	switch {
	case text != routeColumns && text+",dropped" != routeColumns:
		return fmt.Errorf("the columns must be %s", routeColumns)
	case p.Experts == 0 || len(p.expertBytes) == 0:
		return errors.New("the preamble describes no experts")
	case p.Experts*len(p.expertBytes) > maxAllExperts || p.Bytes() > maxAllBytes:
		return fmt.Errorf("the model is past the limit of %d experts and %d TiB", maxAllExperts, maxAllBytes>>40)
	}
	p.columns, p.visitedUpTo, p.demandOf = strings.Split(text, ","), make([]int, len(p.expertBytes)), make([]int, p.Experts)
	return nil
}

func (p *parser) row(text string) (r row, err error) {
	cells := strings.Split(text, ",")
	if len(cells) != len(p.columns) {
		return r, fmt.Errorf("%d cells in place of %d: if the file was cut short, delete this line", len(cells), len(p.columns))
	}
	if p.rows++; p.rows > maxRows {
		return r, fmt.Errorf("the trace is past the limit of %d rows: keep only its first lines", maxRows)
	}
	cell := func(name string, most int) int {
		column := slices.Index(p.columns, name)
		if column < 0 || err != nil {
			return 0
		}
		var n int64
		n, err = whole(name, cells[column], int64(most))
		return int(n)
	}
	r = row{cell("turn", 1<<30), cell("phase", 1), cell("layer", maxAllExperts), cell("slot", p.Experts-1), cell("expert", p.Experts-1), cell("dropped", 1)}
	layer, known := p.layerOf[r.layer]
	if err == nil && !known {
		err = fmt.Errorf("the preamble gives layer %d no experts", r.layer)
	}
	r.layer = layer
	return r, err
}

// add files a row. A batch lists all of its tokens for one layer before the next layer.
func (p *parser) add(r row) {
	if len(p.pending) > 0 {
		open := p.pending[0]
		if r.turn != open.turn || r.phase != open.phase || r.layer != open.layer || r.phase == 1 && r.slot == 0 && len(p.expertBytes) == 1 {
			p.endVisit()
		}
	}
	p.pending = append(p.pending, r)
}

// endVisit turns the pending rows into one demand for each expert, weighted as the engine does.
func (p *parser) endVisit() {
	if len(p.pending) == 0 {
		return
	}
	first, tokens, start := p.pending[0], 1, len(p.demands)
	for _, r := range p.pending[1:] {
		tokens += Bit(r.slot == 0)
	}
	age := tokens - 1
	for i, r := range p.pending {
		if age -= Bit(i > 0 && r.slot == 0); r.dropped == 1 {
			continue
		}
		if p.demandOf[r.expert] <= start {
			p.demands = append(p.demands, expertcache.Demand{Key: expertcache.Key(r.layer*p.Experts + r.expert)})
			p.demandOf[r.expert] = len(p.demands)
		}
		p.demands[p.demandOf[r.expert]-1].Weight += expertcache.Weight(age)
	}
	v := visit{end: len(p.demands), decode: first.phase == 1}
	if len(p.visits) == 0 || first.turn != p.batch.turn || first.phase != p.batch.phase || p.visitedUpTo[first.layer] > p.firstVisit {
		p.batch, p.firstVisit, v.opens = first, len(p.visits), tokens
		p.DecodedTokens += tokens * first.phase
		p.PromptTokens += tokens * (1 - first.phase)
	}
	p.visits, p.pending = append(p.visits, v), p.pending[:0]
	p.visitedUpTo[first.layer] = len(p.visits)
}
