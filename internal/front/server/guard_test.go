package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/front/server"
)

func TestOnlyLoopbackStartsWithoutAKey(t *testing.T) { // New opens no socket
	for host, loopback := range map[string]bool{"": true, "LocalHost": true, "127.0.0.2": true, "[::1]": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		if _, err := server.New(server.Config{Host: host, APIKey: " "}); (err == nil) != loopback {
			t.Errorf("%q without a key: %v", host, err)
		}
		if _, err := server.New(server.Config{Host: host, APIKey: "k"}); err != nil {
			t.Errorf("%q with a key: %v", host, err)
		}
	}
}

func TestForeignHostsAndPagesAreRefused(t *testing.T) {
	s, _ := scripted(t, server.Config{AllowHosts: []string{"box.test"}}, "ok")
	s.Handle("GET /page", func(*http.Request) (any, error) { return nil, nil })
	for path, body := range map[string]string{chatPath: "{" + hello + "}", messagesPath: "{" + hello + "}", "/health": "", "/metrics": "", "/page": ""} {
		for _, header := range [][]string{
			{"Host", "evil.test"}, {"Host", "localhost.evil.test"}, {"Host", "127.0.0.1.evil.test:80"}, {"Host", "0.0.0.0:8080"}, {"Host", "192.0.2.1"},
			{"Host", "evil.test", "Origin", "http://evil.test"}, {"Origin", "https://evil.test"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
			{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "image"}, {"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "iframe"},
		} {
			call(t, 403, s.URL+path, body, header...)
		}
		for _, header := range [][]string{nil, {"Host", "localhost:9"}, {"Host", "[::1]:9"}, {"Host", "Box.test"}, {"Origin", s.URL, "Sec-Fetch-Site", "same-origin"}} {
			call(t, 200, s.URL+path, body, header...)
		}
	}
	call(t, 403, s.URL+"/events", "", "Origin", "https://evil.test")
	call(t, 200, s.URL+"/page", "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
}

func TestAPIKey(t *testing.T) {
	s, _ := scripted(t, server.Config{APIKey: "sesame\n"}, "ok")
	s.Handle("GET /page", func(*http.Request) (any, error) { return nil, nil })
	call(t, 200, s.URL+"/health", "")
	for _, path := range []string{"/v1/models", "/metrics", "/events", "/page", "/health/../metrics"} {
		for _, header := range [][]string{nil, {"X-Api-Key", "sesam"}, {"Authorization", "Bearer sesame2"}, {"Authorization", "Basic sesame"}} {
			if got := call(t, 401, s.URL+path, "", header...); strings.Contains(string(got), "sesam") {
				t.Errorf("a key is echoed: %s", got)
			}
		}
	}
	call(t, 401, s.URL+messagesPath, "{}").expect(t, "error.type", "authentication_error")
	call(t, 200, s.URL+"/page", "", "X-Api-Key", "sesame")
	call(t, 200, s.URL+"/v1/models", "", "Authorization", "bearer sesame", "X-Api-Key", "stale")
}
