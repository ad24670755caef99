package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/bigmoe/bigmoe"
	"github.com/bigmoe/bigmoe/internal/front/console"
)

const chatHelp = `/new             start a new conversation
/think [on|off]  turn reasoning on or off
/exit            leave; so does Ctrl-D
Ctrl-C stops an answer. Up and Ctrl-R find earlier messages. A paste is part of one message.`

// A chat is a conversation on the terminal.
type chat struct {
	*app
	model   recordedModel
	request bigmoe.Request // with the conversation so far
	opening int            // messages that every conversation starts with
}

func (a *app) chat(ctx context.Context, path string, f runFlags) (err error) {
	if f.raw || f.json {
		return errors.New("--raw and --json need a prompt: as an argument, with -f FILE or on standard input")
	}
	c := &chat{app: a, model: recordedModel{recorder: f.recorder}, request: f.conversation()}
	if err := c.request.Check(); err != nil {
		return err
	}
	if err := f.recorder.open(*f.options); err != nil {
		return err
	}
	err = interruptibly(ctx, func(ctx context.Context) (err error) {
		c.model.Model, err = bigmoe.Open(ctx, path, *f.options)
		return err
	})
	if err != nil {
		return err
	}
	// From here on no signal may end the program before the terminal is put back.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, os.Interrupt)
	defer signal.Stop(ignored)
	defer c.model.Close()

	info := c.model.Info()
	if !info.HasTemplate {
		return fmt.Errorf("%s has no chat template, so it cannot hold a conversation: give it a prompt to continue", info.Path)
	}
	c.request.Sampling, c.opening = f.sampling(info.Sampling), len(c.request.Messages)
	a.status.Printf("%s: %s\nType a message, or /help.", info.Name, info.Plan.Summary)
	return c.converse(ctx)
}

var slashCommand = regexp.MustCompile(`^/[a-z?]+( +[a-z]+)?$`) // anything else, such as a path, is a message

func (c *chat) converse(ctx context.Context) error {
	screen := c.stdout
	if !console.IsTerminal(screen) {
		screen = c.stderr
	}
	editor, err := console.NewEditor(screen, "> ")
	if err != nil {
		return err
	}
	defer editor.Close()
	for ctx.Err() == nil {
		fmt.Fprintln(screen)
		line, err := editor.Read(ctx)
		switch command := strings.ToLower(strings.TrimSpace(line)); {
		case errors.Is(err, console.ErrLineDropped):
			c.status.Printf("Ctrl-D or /exit leaves the chat.")
		case errors.Is(err, io.EOF), slices.Contains([]string{"/exit", "/quit", "/bye"}, command):
			return nil
		case err != nil:
			return err
		case slashCommand.MatchString(command):
			c.obey(strings.Join(strings.Fields(command), " "))
		case command != "":
			if err := c.say(ctx, line); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (c *chat) obey(command string) {
	switch toggle := command == "/think"; {
	case command == "/new":
		c.request.Messages = c.request.Messages[:c.opening]
		c.status.Printf("This is a new conversation.")
	case command == "/think on", toggle && c.request.Thinking != bigmoe.ThinkingOn:
		c.request.Thinking = bigmoe.ThinkingOn
		c.status.Printf("Reasoning is on.")
	case command == "/think off", toggle:
		c.request.Thinking = bigmoe.ThinkingOff
		c.status.Printf("Reasoning is off.")
	case command == "/help", command == "/?":
		c.status.Printf("%s", chatHelp)
	default:
		c.status.Printf("There is no command %s.\n%s", command, chatHelp)
	}
}

// say answers one message. It returns only the errors that end the chat: those of its own output.
func (c *chat) say(ctx context.Context, text string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	r := c.request
	r.Messages = append(slices.Clip(r.Messages), bigmoe.Message{Role: "user", Content: text})
	out := &reply{app: c.app}
	err := out.generate(ctx, c.model, r)
	printing := out.finish(err)

	if tooLong, ok := errors.AsType[*bigmoe.TooLongError](err); ok {
		c.status.Printf("error: with that message the conversation has %d tokens, and the context holds %d: shorten it, start again with /new, or run with a larger -c",
			tooLong.Tokens, tooLong.Context)
	} else if err != nil && out.result.Finish != bigmoe.FinishCancelled {
		c.status.Printf("error: %v", err)
	}
	// What was read of a stopped answer may be referred to; a message with no answer is forgotten.
	if answer := out.result.Message; err == nil || answer.Content != "" {
		c.request.Messages = append(r.Messages, answer)
	}
	return printing
}
