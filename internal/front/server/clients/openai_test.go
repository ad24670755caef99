package clients

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
)

// openAIOptions are given to services directly, which unlike NewClient read nothing from the environment.
func openAIOptions(url, key string) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(url + "/v1"), option.WithAPIKey(key), option.WithHTTPClient(web), option.WithMaxRetries(0)}
}

func complete(t *testing.T, url string, streamed bool, params openai.ChatCompletionNewParams, options ...option.RequestOption) (*openai.ChatCompletion, error) {
	service := openai.NewChatCompletionService(openAIOptions(url, key)...)
	if !streamed {
		return service.New(t.Context(), params, options...)
	}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := service.NewStreaming(t.Context(), params, options...)
	defer stream.Close()
	var all openai.ChatCompletionAccumulator
	for stream.Next() {
		equal(t, "the chunk fits", all.AddChunk(stream.Current()), true)
	}
	return &all.ChatCompletion, stream.Err()
}

func TestOpenAIWithTheEngine(t *testing.T) {
	url := realEngine(t)
	params := openai.ChatCompletionNewParams{
		Model: "gpt-4o", MaxCompletionTokens: openai.Int(8), Temperature: openai.Float(0),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.DeveloperMessage("Be brief."), openai.UserMessage("Hello")},
	}
	whole, streamed := must(complete(t, url, false, params)), must(complete(t, url, true, params))
	equal(t, "there is text", whole.Choices[0].Message.Content != "", true)
	equal(t, "text", streamed.Choices[0].Message.Content, whole.Choices[0].Message.Content)
	equal(t, "finish", streamed.Choices[0].FinishReason, "length")
	equal(t, "tokens", streamed.Usage.CompletionTokens, 8)
	equal(t, "cached", streamed.Usage.PromptTokensDetails.CachedTokens, whole.Usage.PromptTokens-1)

	completions := openai.NewCompletionService(openAIOptions(url, key)...)
	raw := openai.CompletionNewParams{Model: "x", MaxTokens: openai.Int(8), Seed: openai.Int(1), Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("Once")}}
	stream, text := completions.NewStreaming(t.Context(), raw), ""
	for stream.Next() {
		text += stream.Current().Choices[0].Text
	}
	equal(t, "there is a completion", must(text, stream.Err()) != "", true)
	equal(t, "completion", text, must(completions.New(t.Context(), raw)).Choices[0].Text)

	models := openai.NewModelService(openAIOptions(url, key)...)
	equal(t, "listed", must(models.List(t.Context())).Data[0].ID, "model")
	equal(t, "described", must(models.Get(t.Context(), "any/name")).ID, "model")

	params.Messages = append(params.Messages, openai.UserMessage(strings.Repeat("1 2 ", 200)))
	for _, streamed := range []bool{false, true} {
		_, err := complete(t, url, streamed, params)
		if e, ok := errors.AsType[*openai.Error](err); !ok || e.StatusCode != 400 || e.Code != "context_length_exceeded" {
			t.Errorf("too long: %v", err)
		}
	}
	models = openai.NewModelService(openAIOptions(url, "wrong")...)
	_, err := models.List(t.Context())
	if e, ok := errors.AsType[*openai.Error](err); !ok || e.Code != "invalid_api_key" {
		t.Errorf("a wrong key: %v", err)
	}
}

func TestOpenAIToolRoundTrip(t *testing.T) {
	for _, streamed := range []bool{false, true} {
		url := scriptedTools(t)
		params := openai.ChatCompletionNewParams{
			Model: "x", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Weather?")},
			Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
				Name: "weather", Parameters: openai.FunctionParameters{"type": "object", "properties": city},
			})},
		}
		first := must(complete(t, url, streamed, params))
		message := first.Choices[0].Message
		equal(t, "finish", first.Choices[0].FinishReason, "tool_calls")
		equal(t, "text", message.Content, "Wait.")
		params.Messages = append(params.Messages, message.ToParam())
		var cities string
		for _, call := range message.ToolCalls {
			var arguments struct{ City string }
			must(0, json.Unmarshal([]byte(call.Function.Arguments), &arguments))
			cities += call.Function.Name + arguments.City
			params.Messages = append(params.Messages, openai.ToolMessage("sunny", call.ID))
		}
		equal(t, "calls", cities, "weatherZürichweather<Oslo>")

		second := must(complete(t, url, streamed, params, option.WithJSONSet("messages.1.reasoning_content", "Hm.")))
		equal(t, "answer", second.Choices[0].Message.Content, answering)
		equal(t, "finish", second.Choices[0].FinishReason, "stop")
		equal(t, "cached", second.Usage.PromptTokensDetails.CachedTokens, first.Usage.TotalTokens)
	}
}
