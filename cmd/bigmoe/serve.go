package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/server"
)

func (a *app) serveCommand() *cobra.Command {
	var config server.Config
	cmd := &cobra.Command{
		Use:   "serve MODEL",
		Short: "Serve a model over OpenAI's and Anthropic's APIs",
		Long: "Serve answers /v1/chat/completions, /v1/completions and /v1/messages, one request at a time.\n" +
			"The sampling flags are defaults for requests. Coding agents need a large context: raise it with -c.",
		Example: "  bigmoe serve Qwen3-30B-A3B-Q4_K_M.gguf -c 32768",
		Args:    needsModel(0),
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Host, "host", "127.0.0.1", "IP `address` to listen on; any but loopback needs an API key")
	flags.Uint16Var(&config.Port, "port", 8080, "`port` to listen on; 0 picks a free one")
	flags.StringVar(&config.APIKey, "api-key", "", "`key` that clients must send (default: $BIGMOE_API_KEY)")
	flags.StringSliceVar(&config.AllowHosts, "allow-host", nil, "a further host `name` that clients may use; may be repeated")
	config.Sampling = samplingFlags(flags)
	options := a.engineFlags(flags)
	stateFlags(flags, options)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config.APIKey = cmp.Or(config.APIKey, os.Getenv("BIGMOE_API_KEY"))
		config.Log = func(line string) { a.status.Printf("%s", line) }
		return a.serve(cmd.Context(), args[0], *options, config)
	}
	return cmd
}

func (a *app) serve(ctx context.Context, path string, options bigmoe.Options, config server.Config) error {
	s, err := server.New(config)
	if err != nil {
		return err
	}
	if err := a.setup(ctx); err != nil {
		return err
	}
	url, err := s.Listen()
	if err != nil {
		return err
	}
	a.status.Printf("listening on %s", url)

	// Storing the state takes longer than interruptibly would wait. A second signal kills.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	served := make(chan error, 1)
	go func() {
		defer stop()
		served <- s.Serve(ctx)
	}()

	var info bigmoe.Info
	err = s.Load(func() (server.Model, error) {
		model, err := bigmoe.Open(ctx, path, options)
		if err != nil {
			return nil, err
		}
		info = model.Info()
		// A bad sampling flag would otherwise be blamed on every request.
		if _, err := model.CountTokens(ctx, bigmoe.Request{Prompt: "Hello", Sampling: config.Sampling(info.Sampling)}); err != nil {
			return nil, errors.Join(err, model.Close())
		}
		return model, nil
	})
	switch {
	case ctx.Err() != nil:
		err = nil
	case err != nil:
		stop()
	default:
		a.status.Printf("%s: %s", info.Name, info.Plan.Summary)
		a.status.Printf("ready, with a context of %d tokens. OpenAI clients: %s/v1, Anthropic clients: %[2]s", info.Plan.Context, url)
	}
	return errors.Join(err, <-served)
}
