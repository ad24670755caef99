package clients

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func anthropicClient(url string) *anthropic.Client {
	return new(anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithoutOpenTelemetry(),
		option.WithBaseURL(url), option.WithAPIKey(key), option.WithHTTPClient(web), option.WithMaxRetries(0)))
}

func send(t *testing.T, client *anthropic.Client, streamed bool, params anthropic.MessageNewParams) (*anthropic.Message, error) {
	if !streamed {
		return client.Messages.New(t.Context(), params)
	}
	stream := client.Messages.NewStreaming(t.Context(), params)
	defer stream.Close()
	var all anthropic.Message
	for stream.Next() {
		must(0, all.Accumulate(stream.Current()))
	}
	return &all, stream.Err()
}

func say(text string) []anthropic.MessageParam {
	return []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(text))}
}

func TestAnthropicWithTheEngine(t *testing.T) {
	url := realEngine(t)
	client := anthropicClient(url)
	params := anthropic.MessageNewParams{Model: "claude", MaxTokens: 8, Messages: say("Hello")}
	params.SetExtraFields(map[string]any{"temperature": 0})
	whole, streamed := must(send(t, client, false, params)), must(send(t, client, true, params))
	equal(t, "text", streamed.Content[0].Text, whole.Content[0].Text)
	equal(t, "finish", streamed.StopReason, anthropic.StopReasonMaxTokens)
	equal(t, "tokens", streamed.Usage.OutputTokens, 8)
	equal(t, "computed", streamed.Usage.InputTokens, 1)
	equal(t, "cached", streamed.Usage.CacheReadInputTokens, whole.Usage.InputTokens-1)

	count := must(client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "claude", Messages: params.Messages}))
	equal(t, "counted", count.InputTokens, whole.Usage.InputTokens)
	equal(t, "listed", must(client.Models.List(t.Context(), anthropic.ModelListParams{})).Data[0].ID, "model")

	params.Messages = say(strings.Repeat("1 2 ", 200))
	for _, streamed := range []bool{false, true} {
		_, err := send(t, client, streamed, params)
		if e, ok := errors.AsType[*anthropic.Error](err); !ok || e.StatusCode != 400 || !strings.Contains(e.RawJSON(), "prompt is too long") {
			t.Errorf("too long: %v", err)
		}
	}
}

func TestAnthropicToolRoundTrip(t *testing.T) {
	for _, streamed := range []bool{false, true} {
		client := anthropicClient(scriptedTools(t))
		params := anthropic.MessageNewParams{
			Model: "claude", MaxTokens: 2048, Messages: say("Weather?"), Thinking: anthropic.ThinkingConfigParamOfEnabled(1024),
			System: []anthropic.TextBlockParam{{Text: "Be brief.", CacheControl: anthropic.NewCacheControlEphemeralParam()}},
			Tools:  []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "weather", InputSchema: anthropic.ToolInputSchemaParam{Properties: city}}}},
		}
		first := must(send(t, client, streamed, params))
		equal(t, "finish", first.StopReason, anthropic.StopReasonToolUse)
		equal(t, "thought", first.Content[0].Thinking, "Hm.")
		equal(t, "signed", first.Content[0].Signature != "", true)
		equal(t, "text", first.Content[1].Text, "Wait.")
		var cities string
		var results []anthropic.ContentBlockParamUnion
		for _, call := range first.Content[2:] {
			var input struct{ City string }
			must(0, json.Unmarshal(call.Input, &input))
			cities += call.Name + input.City
			results = append(results, anthropic.NewToolResultBlock(call.ID, "sunny", false))
		}
		equal(t, "calls", cities, "weatherZürichweather<Oslo>")

		params.Messages = append(params.Messages, first.ToParam(), anthropic.NewUserMessage(results...))
		second := must(send(t, client, streamed, params))
		equal(t, "answer", second.Content[0].Text, answering)
		equal(t, "finish", second.StopReason, anthropic.StopReasonEndTurn)
		equal(t, "cached", second.Usage.CacheReadInputTokens, first.Usage.InputTokens+first.Usage.OutputTokens)
	}
}
