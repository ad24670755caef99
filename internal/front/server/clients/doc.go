// Package clients tests the server with OpenAI's and Anthropic's own Go
// libraries. They are slow to compile, so these tests are kept apart.
package clients
