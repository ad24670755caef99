package base

// Tokenizer is what a program needs to make a model's prompts itself.
type Tokenizer struct {
	// BOS and EOS spell the tokens that begin and end a text. Each is empty if the model has none.
	BOS, EOS string
	// Template is the Jinja source of the chat template, if there is one.
	Template string
}

// A GoTemplate is a chat template as Ollama keeps one beside a model's file.
type GoTemplate struct {
	// Source is the TEMPLATE of its Modelfile.
	Source string
	// Stop has the texts that end the model's turn.
	Stop []string
}
