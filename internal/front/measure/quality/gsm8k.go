package quality

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base"
)

const instruction = "\n\nWork it out step by step, then end with \"The answer is\" and the number."

// A Problem is a question whose answer is a number.
type Problem struct {
	question string
	answer   *big.Rat
}

// ParseProblems reads GSM8K's format: on each line, a JSON object with a question and an answer that ends in "#### N".
func ParseProblems(text string) (problems []Problem, err error) {
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var fields struct{ Question, Answer string }
		if err := json.Unmarshal([]byte(line), &fields); err != nil {
			return nil, fmt.Errorf("line %d is not a JSON object with a question and an answer: %w", i+1, err)
		}
		const longest = 64 // of a number
		p := Problem{question: strings.TrimSpace(fields.Question)}
		if at := strings.LastIndex(fields.Answer, "####"); at >= 0 && len(fields.Answer)-at < longest {
			p.answer = finalAnswer(fields.Answer[at:])
		}
		if p.question == "" || p.answer == nil {
			return nil, fmt.Errorf(`line %d needs a "question", and an "answer" that ends with #### and a number`, i+1)
		}
		problems = append(problems, p)
	}
	if len(problems) == 0 {
		return nil, errors.New("there are no problems in it")
	}
	return problems, nil
}

// Grades are one run's marks.
type Grades struct {
	Correct  int      `json:"correct"`
	CutShort int      `json:"cut_short"` // replies that did not end, which count as wrong
	Accuracy Estimate `json:"accuracy"`
	Replies  []Reply  `json:"replies"`
}

// A Reply is the answer to one problem, with the number that was read from it.
type Reply struct {
	Text     string `json:"text"`
	Answer   string `json:"answer"`
	Expected string `json:"expected"`
	Correct  bool   `json:"correct"`
}

// Flips are the problems that only one run got right.
type Flips struct {
	Lost   int     `json:"lost"`
	Gained int     `json:"gained"`
	P      float64 `json:"p_value"` // of so uneven a split by chance
}

func (g *Grades) add(p Problem, result bigmoe.Result) {
	reply := Reply{Text: result.Message.Content, Expected: p.answer.RatString()}
	if result.Finish != bigmoe.FinishEnd {
		g.CutShort++
	} else if answer := finalAnswer(reply.Text); answer != nil {
		reply.Answer, reply.Correct = answer.RatString(), answer.Cmp(p.answer) == 0
	}
	if g.Replies = append(g.Replies, reply); reply.Correct {
		g.Correct++
	}
	g.Accuracy = share(g.Correct, len(g.Replies))
}

func flips(lossless, lossy *Grades) *Flips {
	var f Flips
	for i, reply := range lossless.Replies {
		if after := lossy.Replies[i].Correct; reply.Correct && !after {
			f.Lost++
		} else if !reply.Correct && after {
			f.Gained++
		}
	}
	f.P = signTest(f.Lost, f.Gained)
	return &f
}

// GSM8K answers each problem greedily, without reasoning and in at most replyTokens tokens, and grades the answers.
func GSM8K(ctx context.Context, path string, options bigmoe.Options, problems []Problem, replyTokens int, progress Progress) (*Report, error) {
	if replyTokens < 1 {
		return nil, fmt.Errorf("a reply needs at least 1 token, not %d", replyTokens)
	}
	options.NoStateStore = true
	r, err := bothRuns(path, options, func(o bigmoe.Options) (*Run, error) { return solve(ctx, path, o, problems, replyTokens, progress) })
	if err != nil {
		return nil, err
	}
	r.Problems = len(problems)
	cut := r.Lossless.Grades.CutShort
	if r.Lossy != nil {
		r.Flips, cut = flips(r.Lossless.Grades, r.Lossy.Grades), cut+r.Lossy.Grades.CutShort
	}
	if cut > 0 {
		r.note("replies that did not end within %d tokens count as wrong: raise --reply-tokens for a model that writes at length", replyTokens)
	}
	return r, nil
}

func solve(ctx context.Context, path string, options bigmoe.Options, problems []Problem, replyTokens int, progress Progress) (*Run, error) {
	model, err := bigmoe.Open(ctx, path, options)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	info := model.Info()
	request := func(p Problem) bigmoe.Request {
		return bigmoe.Request{
			Messages: []bigmoe.Message{{Role: "user", Content: p.question + instruction}},
			Thinking: bigmoe.ThinkingOff, MaxTokens: replyTokens, Sampling: &bigmoe.Sampling{},
		}
	}
	for i, p := range problems { // now, and not hours into the run
		if tokens, err := model.CountTokens(ctx, request(p)); err != nil {
			return nil, fmt.Errorf("problem %d: %w", i+1, err)
		} else if tokens > info.Plan.Context-replyTokens {
			return nil, fmt.Errorf("problem %d has %d tokens and its reply may have %d, but the context holds %d: lower --reply-tokens%s",
				i+1, tokens, replyTokens, info.Plan.Context, info.Plan.ContextBound.Remedy())
		}
	}
	run := newRun(info)
	run.Grades = &Grades{}
	var decode base.Step
	for i, p := range problems {
		progress(task(info.Lossy, "Solving"), i, len(problems))
		result, err := model.Generate(ctx, request(p))
		if err != nil {
			return nil, fmt.Errorf("problem %d: %w", i+1, err)
		}
		if run.Grades.add(p, result); result.Stats.Decode.Tokens > 0 {
			decode.Add(result.Stats.Decode)
		}
	}
	run.account(decode)
	return run, nil
}
