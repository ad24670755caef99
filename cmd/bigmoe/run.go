package main

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/chats"
	"github.com/bigmoe/bigmoe/internal/front/console"
	"github.com/bigmoe/bigmoe/internal/models/local"
)

type runFlags struct {
	options              *bigmoe.Options
	sampling             func(bigmoe.Sampling) *bigmoe.Sampling
	request              bigmoe.Request
	recorder             *recorder
	model                local.Model
	file, system, schema string
	earlier              *chats.Chat // that is being continued
	writer               *chats.Writer
	raw, json            bool
	think, noThink       bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:        "run MODEL [PROMPT]",
		Short:      "Answer a prompt, or chat",
		SuggestFor: []string{"chat", "ask"},
		Long: "Run streams the answer to standard output; reasoning, progress and a summary go to standard error.\n" +
			"MODEL is a GGUF file, any of its shards, its folder, a name from `bigmoe list`, or one that `bigmoe pull` takes.\n" +
			"The prompt is what standard input holds, then the file of -f, then PROMPT; any of them may be left out.\n" +
			"With no prompt, on a terminal, it is a chat, which is saved: see `bigmoe chats` and `bigmoe continue`.",
		Example: `  bigmoe run Qwen3-30B-A3B-Q4_K_M.gguf "Explain MoE routing."
  cat notes.txt | bigmoe run qwen3-30b "Summarise"`,
		Args: needsModel(math.MaxInt - 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.run(cmd.Context(), args[0], args[1:], f) },
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "put the text of `FILE` in the prompt; - is standard input")
	flags.BoolVar(&f.raw, "raw", false, "continue the prompt as it is, without the chat template")
	flags.BoolVar(&f.json, "json", false, "print one JSON object with the answer and its figures")
	a.chatFlags(cmd, &f)
	cmd.MarkFlagsMutuallyExclusive("think", "no-think", "raw")
	cmd.MarkFlagsMutuallyExclusive("system", "raw")
	return cmd
}

// chatFlags adds those of run's flags that a chat takes too.
func (a *app) chatFlags(cmd *cobra.Command, f *runFlags) {
	flags := cmd.Flags()
	flags.IntVarP(&f.request.MaxTokens, "max-tokens", "n", 0, "most tokens to generate (default: until the model ends or the context is full)")
	flags.StringVar(&f.system, "system", "", "system prompt")
	flags.BoolVar(&f.think, "think", false, "ask the model to reason first")
	flags.BoolVar(&f.noThink, "no-think", false, "ask the model not to reason")
	flags.IntVar(&f.request.ThinkingBudget, "think-budget", 0, "end the reasoning after `N` tokens")
	flags.StringVar(&f.schema, "json-schema", "", "answer in JSON that fits the JSON Schema in `FILE`")
	flags.StringArrayVar(&f.request.Stop, "stop", nil, "end the answer at this `text`; may be repeated")
	flags.BoolVar(&f.request.IgnoreEnd, "ignore-eos", false, "do not let the model end the answer")
	f.recorder = traceFlags(flags)
	flags.StringVar(&f.recorder.csvPath, "csv", "", "record each token's telemetry in `FILE`")
	f.sampling, f.options = samplingFlags(flags), a.engineFlags(flags, stateFlags)
	flags.BoolVar(&f.options.NoStateStore, "no-save", false, "keep a chat off the disk: neither it nor its prompts are stored")
	cmd.MarkFlagsMutuallyExclusive("think", "no-think")
}

func (a *app) run(ctx context.Context, path string, words []string, f runFlags) (err error) {
	if f.schema == "-" && (f.file == "-" || f.file == "" && len(words) == 0) {
		return errors.New("standard input cannot hold both the schema and the prompt")
	} else if f.request.Schema, err = a.readSchema(f.schema); err != nil {
		return err
	}
	if f.model, path, err = a.findModel(ctx, path); err != nil {
		return err
	} else if !f.raw && f.earlier == nil {
		f.system = cmp.Or(f.system, f.model.System)
	}
	f.options.GoTemplate = f.model.Template
	f.recorder.Inputs = []string{f.file, f.schema}
	defer func() { err = errors.Join(err, f.recorder.Close()) }()
	if len(words) == 0 && f.file == "" && console.IsTerminal(a.stdin) {
		return a.chat(ctx, path, f)
	}
	text, err := a.readPrompt(f.file, words, f.raw)
	if err != nil {
		return err
	}
	r := f.conversation()
	if f.raw {
		r.Prompt = text
	} else {
		r.Messages = append(r.Messages, bigmoe.Message{Role: "user", Content: text})
	}
	return a.answer(ctx, path, r, f)
}

// conversation returns the request that the flags describe, before the user has said anything.
func (f runFlags) conversation() bigmoe.Request {
	r := f.request
	if r.MaxTokens == -1 { // llama.cpp's way to say no limit
		r.MaxTokens = 0
	}
	if f.system != "" {
		r.Messages = []bigmoe.Message{{Role: "system", Content: f.system}}
	}
	if f.think {
		r.Thinking = bigmoe.ThinkingOn
	} else if f.noThink {
		r.Thinking = bigmoe.ThinkingOff
	}
	r.Sampling = f.sampling(bigmoe.Sampling{}) // so that a bad value is refused before the load
	return r
}

// answer loads a model for one request and prints the reply.
func (a *app) answer(ctx context.Context, path string, r bigmoe.Request, f runFlags) error {
	if err := f.recorder.open(*f.options); err != nil {
		return err
	}
	out := &reply{app: a, json: f.json}
	err := interruptibly(ctx, func(ctx context.Context) error {
		options := *f.options
		options.Only = &r
		model, err := bigmoe.Open(ctx, path, options)
		if err != nil {
			return err
		}
		defer model.Close()
		info := model.Info()
		a.status.Printf("%s: %s", info.Name, info.Plan.Summary)
		r.Sampling = f.sampling(f.model.Sampling(info.Sampling))
		return out.generate(ctx, recordedModel{model, f.recorder}, r)
	})
	if err = errors.Join(err, out.finish(err)); err != nil || r.Schema == nil {
		return err
	} else if out.result.Finish != bigmoe.FinishEnd {
		return errors.New("the answer was cut short, so it does not fit the schema")
	} else if len(out.result.Misses) > 0 {
		return errors.New("the answer does not fit the schema")
	}
	return nil
}
