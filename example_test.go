package bigmoe_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/bigmoe/bigmoe"
)

// modelPath is a small model with random weights here, so these examples print facts about its answers.

func Example() {
	ctx := context.Background()
	model, err := bigmoe.Open(ctx, modelPath, bigmoe.Options{Threads: 1, NoStateStore: true})
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	result, err := model.Generate(ctx, bigmoe.Request{
		Messages: []bigmoe.Message{{Role: "user", Content: "Is the sky blue?"}},
		Schema:   json.RawMessage(`{"const": {"blue": true}}`),
	})
	var answer struct{ Blue bool }
	fmt.Println(json.Unmarshal([]byte(result.Message.Content), &answer), answer.Blue, result.Finish, err)
	// Output: <nil> true end <nil>
}

// Pass the whole conversation each time. Only what is new is computed.
func ExampleModel_Generate() {
	ctx := context.Background()
	model, err := bigmoe.Open(ctx, modelPath, bigmoe.Options{Threads: 1, NoStateStore: true})
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	request, earlier := bigmoe.Request{MaxTokens: 8}, 1
	for _, text := range []string{"Hello.", "Say that again."} {
		request.Messages = append(request.Messages, bigmoe.Message{Role: "user", Content: text})
		result, err := model.Generate(ctx, request)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("earlier turns reused:", result.CachedTokens >= earlier)
		request.Messages, earlier = append(request.Messages, result.Message), result.PromptTokens
	}
	// Output:
	// earlier turns reused: false
	// earlier turns reused: true
}

func ExampleVerify() {
	verdict, err := bigmoe.Verify(context.Background(), modelPath, bigmoe.Options{Threads: 1}, 16, 4)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Different, "of", verdict.Logits, "logits differ from stock llama.cpp's")
	// Output: 0 of 10240 logits differ from stock llama.cpp's
}
