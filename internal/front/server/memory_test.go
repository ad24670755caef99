package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/front/server"
)

// padded returns a request for a stream, of size bytes.
func padded(size int) string {
	return streamHello + strings.Repeat(" ", size-len(streamHello))
}

func TestStalledUploadsDoNotBlockSmallerRequests(t *testing.T) {
	s, _ := scripted(t, server.Config{Patience: time.Hour, Grace: 10 * time.Millisecond}, "ok")
	for _, length := range []string{"Content-Length: 8388608\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n800000\r\n"} {
		for range 4 {
			sendRaw(t, s.URL, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\n%s%s", chatPath, length, padded(129<<10)))
		}
	}
	for _, size := range []int{100, 128 << 10, 128<<10 + 1, 4 << 20} {
		expectOK(t, open(t, s.URL+chatPath, padded(size)))
	}
}

func TestLargeBodiesWaitForRoomWithoutLosingPatience(t *testing.T) {
	config := brisk
	config.Patience = 2 * time.Second
	s, _, gate := gated(t, config)
	running, second := streamOf(open(t, s.URL+chatPath, padded(8<<20))), make(chan error, 1)
	go func() {
		response, err := web.Post(s.URL+chatPath, "application/json", io.MultiReader(strings.NewReader(padded(8<<20))))
		if err == nil {
			defer response.Body.Close()
			_, err = readAnswer(response)
		}
		second <- err
	}()
	call(t, http.StatusOK, s.URL+messagesPath+"/count_tokens", padded(1<<20))
	time.Sleep(config.Patience + 200*time.Millisecond)
	contains(t, string(call(t, http.StatusOK, s.URL+"/metrics", "")), "bigmoe_requests_queued 0\n")
	close(gate)
	running.until(t, "timings")
	if err := <-second; err != nil {
		t.Error(err)
	}
}

func TestStalledUploadsGiveUpTheirRoom(t *testing.T) {
	t.Parallel()
	s, _ := scripted(t, server.Config{Patience: time.Hour}, "ok")
	for _, size := range []int{8 << 20, 4 << 20} {
		sendRaw(t, s.URL, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", chatPath, size, padded(140<<10)))
	}
	time.Sleep(100 * time.Millisecond)
	expectOK(t, open(t, s.URL+chatPath, padded(150<<10)))
}

func TestABodyDoesNotWaitForRoomForEver(t *testing.T) {
	t.Parallel()
	s, _, gate := gated(t, server.Config{})
	running := streamOf(open(t, s.URL+chatPath, padded(8<<20)))
	reply, err := http.ReadResponse(bufio.NewReader(sendRaw(t, s.URL, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", chatPath, 8<<20, padded(140<<10)))), nil)
	if err != nil || reply.StatusCode != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
		t.Errorf("%v, %v", reply, err)
	}
	close(gate)
	running.until(t, "timings") // which a pause's deadline must not have ended
}

func TestPromptsWithNoRoomWaitLikeAnyOther(t *testing.T) {
	s, model, gate := gated(t, brisk)
	running := streamOf(open(t, s.URL+chatPath, padded(8<<20))) // which takes all of the prompts' room
	padding := strings.Repeat(" ", 120<<10)
	contains(t, call(t, 400, s.URL+messagesPath, "{"+conversation("user", padding)+"}").at("error.message"), "prompt is too long")

	long := `{"stream":true,` + conversation("user", "Later") + "}" + padding
	leaving := open(t, s.URL+chatPath, long)
	waiting := streamOf(open(t, s.URL+chatPath, long, "X-BigMoe-Conversation", "late"))
	waiting.until(t, "queue_position").expect(t, "queue_position", "2")
	short := streamOf(open(t, s.URL+chatPath, streamHello))
	short.until(t, "queue_position").expect(t, "queue_position", "1")
	leaving.Body.Close()
	awaitMetric(t, s.URL, "bigmoe_requests_queued 2")

	close(gate)
	for _, answer := range []stream{running, short, waiting} {
		answer.until(t, "timings")
	}
	if last, prompt := model.Last(); last.Conversation != "late" || !strings.Contains(prompt, "Later") {
		t.Errorf("the last was %q, of the conversation %q", prompt, last.Conversation)
	}
	ask(t, s.URL+chatPath, hello+strings.Repeat(" ", 8<<20-200)) // so all of the room is back
}
