package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/page"
	"github.com/bigmoe/bigmoe/internal/front/record"
	"github.com/bigmoe/bigmoe/internal/front/server"
	"github.com/bigmoe/bigmoe/internal/models/catalog"
	"github.com/bigmoe/bigmoe/internal/models/local"
)

func (a *app) serveCommand() *cobra.Command {
	var config server.Config
	var pageConfig page.Config
	cmd := &cobra.Command{
		Use:   "serve [MODEL]",
		Short: "Serve a page to chat in, and the APIs of OpenAI, Anthropic and Ollama",
		Long: "Serve shows a page on which to download, load and chat with models, so it can start without one.\n" +
			"With no MODEL it returns to the last one, with its settings. A request that names another model on this machine loads that.\n" +
			"It also answers /v1/chat/completions, /v1/responses, /v1/completions, /v1/messages and Ollama's /api, one request at a time.\n" +
			"The sampling flags are defaults for requests.",
		Example: "  bigmoe serve\n  bigmoe serve Qwen3-30B-A3B-Q4_K_M.gguf",
		Args:    cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Host, "host", "127.0.0.1", "IP `address` to listen on; any but loopback needs an API key")
	flags.Uint16Var(&config.Port, "port", 8080, "`port` to listen on; 0 picks a free one")
	flags.StringVar(&config.APIKey, "api-key", "", "`key` that clients must send (default: $BIGMOE_API_KEY)")
	flags.StringSliceVar(&config.AllowHosts, "allow-host", nil, "a further host `name` that clients may use; may be repeated")
	flags.StringSliceVar(&config.AllowOrigins, "allow-origin", nil, "a web page or extension that may use the APIs, such as https://example.com: its `origin`; may be repeated")
	recorder := traceFlags(flags)
	config.Sampling = samplingFlags(flags)
	options := a.engineFlags(flags, stateFlags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a.spoolLog()
		recorder.Impatient, recorder.Failed = true, func(f *record.File) { a.status.Notice(fmt.Sprintf("%s has ended: %v", f.Flag, f.Err)) }
		config.APIKey = cmp.Or(config.APIKey, os.Getenv("BIGMOE_API_KEY"))
		config.Log = func(line string) { a.status.Printf("%s", line) }
		pageConfig.Options, pageConfig.Measure = *options, catalog.Measure
		return errors.Join(a.serve(cmd.Context(), args, flaggedSettings(flags), config, pageConfig, recorder), recorder.Close())
	}
	return cmd
}

// flaggedSettings returns the page's keys for the settings that flags have set.
func flaggedSettings(flags *pflag.FlagSet) (keys []string) {
	for flag, key := range map[string]string{
		"memory": "memory", "cache-mb": "cache", "ctx-size": "context", "threads": "threads", "ubatch": "batch", "io-threads": "readers",
		"dense-weights": "dense_weights", "no-lookahead": "lookahead", "no-stream": "stream", "n-expert-used": "experts_used",
		"drop-cold-experts": "drop_cold", "cache-aware": "cache_aware", "cache-type-k": "cache_type_k", "cache-type-v": "cache_type_v",
	} {
		if flags.Changed(flag) {
			keys = append(keys, key)
		}
	}
	return keys
}

// serve takes no model in args, or one.
func (a *app) serve(ctx context.Context, args, flagged []string, config server.Config, pageConfig page.Config, recorder *recorder) error {
	if len(args) == 0 && recorder.tracing() {
		return errors.New("a trace is of one model: name it, as in: bigmoe serve model.gguf")
	}
	s, err := server.New(config)
	if err = cmp.Or(err, pageConfig.Options.Check(), bigmoe.Request{Sampling: config.Sampling(bigmoe.Sampling{})}.Check()); err != nil {
		return err
	}
	library, err := a.library()
	if err != nil {
		return err
	}
	pageConfig.Hub, pageConfig.Folder, pageConfig.Others, pageConfig.DataDir = library.Hub, library.Folder, library.Others, library.Dir
	var given local.Model
	if len(args) > 0 {
		given, _, err = a.findModel(ctx, args[0])
	} else {
		err = a.setup(ctx)
	}
	if err != nil {
		return err
	}
	if err := recorder.open(pageConfig.Options); err != nil {
		return err
	}
	url, err := s.Listen()
	if err != nil {
		return err
	}

	// Storing the state takes longer than interruptibly would wait. A second signal kills.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	pageConfig.Open = a.opener(recorder)
	p, err := page.Mount(ctx, s, pageConfig)
	if err != nil {
		return err
	}
	defer p.Close()
	a.status.Printf("listening on %s", url)
	a.status.Printf("the page is at %s/", url)
	for _, origin := range s.Origins() {
		a.status.Printf("every page of %s may use the APIs", origin)
	}
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- s.Serve(ctx)
	}()

	if len(args) == 0 {
		returning := func(name string) { a.status.Printf("returning to %s, the last model", name) }
		if err := p.ReturnToLast(flagged, returning); err != nil {
			a.status.Notice(err.Error()) // the page stays, to load another
		}
		p.Survey()
	} else if err = p.LoadListed(given); err != nil {
		stop()
	}
	if info, loaded := s.Loaded(); loaded {
		a.status.Printf("ready, with a context of up to %d tokens. OpenAI clients: %s/v1, Anthropic and Ollama clients: %[2]s", info.Plan.Context, url)
	}
	return errors.Join(err, <-served)
}

// opener returns how the server opens models. Only the first is traced, as a trace's header describes one.
func (a *app) opener(recorder *recorder) func(context.Context, string, bigmoe.Options) (server.Model, error) {
	first := true
	return func(ctx context.Context, path string, options bigmoe.Options) (server.Model, error) {
		model, err := bigmoe.Open(ctx, path, options)
		if err != nil {
			return nil, err
		}
		info := model.Info()
		// A model that cannot read text would otherwise fail every request.
		if _, err := model.CountTokens(ctx, bigmoe.Request{Prompt: "Hello"}); err != nil {
			return nil, errors.Join(err, model.Close())
		}
		a.status.Printf("%s: %s", info.Name, info.Plan.Summary)
		if !info.Lossless {
			a.status.Notice("answers are " + info.Fidelity())
		}
		if !first {
			if recorder.tracing() {
				a.status.Notice("tracing has ended: a trace is of one model with one set of settings")
			}
			return model, nil
		}
		first = false
		return recordedModel{model, recorder}, nil
	}
}
