package bench

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"time"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/base/size"
	"github.com/bigmoe/bigmoe/internal/front/record"
	"github.com/bigmoe/bigmoe/internal/llama/dist"
	"github.com/bigmoe/bigmoe/internal/sys/machine"
)

// TrialCommand is bigmoe's hidden command that calls Serve.
const TrialCommand = "bench-trial"

// A Trial loads a model and generates after a prompt of random tokens. It runs
// in a process of its own, so that it starts cold and its peak memory is its own.
type Trial struct {
	Model                  string
	Options                bigmoe.Options
	PromptTokens, Generate int
}

// An Outcome is what a Trial measured.
type Outcome struct {
	Info         bigmoe.Info
	Stats        bigmoe.Stats
	Steps        []bigmoe.Step
	FirstTokenAt time.Time
	PeakRSS      int64
}

// Input returns the standard input of TrialCommand. It is gob, which passes over the options' callbacks.
func (t Trial) Input() io.Reader {
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(t); err != nil {
		panic(err) // only a change to the type could cause it
	}
	return &input
}

// spawn runs the trial in a new process of this program.
func (t Trial) spawn(ctx context.Context) (outcome Outcome, err error) {
	self, err := dist.Executable()
	if err != nil {
		return outcome, err
	}
	cmd := exec.CommandContext(ctx, self, TrialCommand)
	var complaint bytes.Buffer
	cmd.Stdin, cmd.Stderr = t.Input(), &complaint
	output, err := cmd.Output()
	if err != nil {
		return outcome, fmt.Errorf("the run failed (%w): %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	err = json.Unmarshal(output, &outcome)
	return outcome, err
}

// Serve runs the trial whose Input is in, and writes its Outcome as JSON.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	var t Trial
	if err := gob.NewDecoder(in).Decode(&t); err != nil {
		return fmt.Errorf("read the trial: %w", err)
	}
	outcome, err := t.run(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(outcome)
}

func (t Trial) run(ctx context.Context) (o Outcome, err error) {
	// Greedy text after a nonsense prompt soon loops, and a loop would hit the cache every time.
	sampling := bigmoe.Sampling{Temperature: 1, TopK: 40, TopP: 1, RepeatPenalty: 1, Seed: new(uint32(1))}
	r := bigmoe.Request{Tokens: make([]int32, t.PromptTokens), MaxTokens: t.Generate, IgnoreEnd: true, Sampling: &sampling}
	t.Options.Only = &r // for its lengths, as the vocabulary is not known yet
	model, err := bigmoe.Open(ctx, t.Model, t.Options)
	if err != nil {
		return o, err
	}
	defer model.Close()
	o.Info = model.Info()
	o.Info.Settings = append(o.Info.Settings, setting("random_prompt_tokens", t.PromptTokens), setting("max_tokens", t.Generate),
		setting("temp", sampling.Temperature), setting("top_k", sampling.TopK), setting("seed", *sampling.Seed))
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range r.Tokens {
		r.Tokens[i] = rng.Int32N(int32(o.Info.VocabularySize))
	}
	r.OnEvent = func(e bigmoe.Event) {
		if e.Step != nil {
			o.Steps = append(o.Steps, *e.Step)
		}
	}
	start := time.Now()
	result, err := model.Generate(ctx, r)
	if err == nil && len(result.Tokens) < t.Generate {
		err = fmt.Errorf("a context of %d tokens cannot hold a prompt of %d and %d more: ask for fewer%s", o.Info.Plan.Context, t.PromptTokens, t.Generate, o.Info.Plan.ContextBound.Remedy())
	}
	o.Stats, o.FirstTokenAt, o.PeakRSS = result.Stats, start.Add(result.Stats.FirstToken.Value), machine.Usage().PeakRSS
	return o, err
}

func setting(name string, value any) bigmoe.Setting {
	return bigmoe.Setting{Name: name, Value: fmt.Sprint(value)}
}

// Figures sums up the trial of a process that began at started. Those for each
// token are of the decode, or of the prefill if there was no decode.
func (o Outcome) Figures(started time.Time) Figures {
	f := Figures{FirstToken: o.FirstTokenAt.Sub(started).Seconds()}
	phase := o.Stats.Decode
	if phase.Tokens == 0 {
		phase = o.Stats.Prefill
	}
	f.Set(PrefillRate, o.Stats.PrefillRate(), 1)
	f.Set(DecodeRate, o.Stats.DecodeRate(), 1)
	f.Set(ReadPerToken, phase.ReadPerToken(), size.MiB)
	f.Set(HitRate, phase.HitRate(), 1)
	f.Set(StallShare, phase.StallShare(), 1)
	if o.PeakRSS != machine.Unmeasured {
		f[PeakMemory] = float64(o.PeakRSS) / size.MiB
	}
	if !o.Info.Plan.Stock {
		f[PlannedMemory] = float64(o.Info.Plan.Total()) / size.MiB
	}
	return f
}

// CSV returns a row for each step.
func (o Outcome) CSV() []byte {
	var text bytes.Buffer
	write := record.NewStepWriter(&text, o.Info)
	for _, step := range o.Steps {
		_ = write(0, step, nil) // a buffer cannot fail
	}
	return text.Bytes()
}
