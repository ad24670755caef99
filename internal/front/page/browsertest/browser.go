// Package browsertest drives headless Chromium and Firefox alike, through WebDriver BiDi.
package browsertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

// Names are the browsers that Start knows.
var Names = []string{"chromium", "firefox"}

// patience bounds a wait for a condition. Only a failing test waits so long, unless the machine is very busy.
const patience = 60 * time.Second

// A Browser runs until the test that started it ends. It can reach no host but 127.0.0.1.
type Browser struct {
	*connection
	spare []string // empty windows, as a new one costs more than most tests
}

// Start starts a browser. If it is not installed, the test is skipped, or in CI fails.
func Start(t *testing.T, name string) *Browser {
	dir := t.TempDir()
	program, capabilities := firefox(t, dir), dict{}
	if name == "chromium" {
		program, capabilities = chromium(t)
	}
	command := exec.Command(testenv.Program(t, program.names...), program.arguments...)
	command.Env = append(os.Environ(), "HOME="+dir)
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill() // it may have ended by itself
		_ = command.Wait()
	})

	c, err := dial(t.Context(), "ws://127.0.0.1:"+portIn(t, log.Name())+"/session")
	must(t, err)
	capabilities["unhandledPromptBehavior"] = dict{"default": "accept", "file": "ignore"}
	_, err = c.call("session.new", dict{"capabilities": dict{"alwaysMatch": capabilities}})
	must(t, err)
	t.Cleanup(func() {
		_, _ = c.call("browser.close", dict{}) // it need not live to reply
		if name == "firefox" {
			_ = command.Wait() // it writes its profile as it ends
		} else {
			_, _ = c.call("session.end", dict{})
		}
	})
	_, err = c.call("session.subscribe", dict{"events": []string{"log.entryAdded"}})
	must(t, err)
	_, err = c.call("script.addPreloadScript", dict{"functionDeclaration": `() => {
		addEventListener("securitypolicyviolation", (e) => console.error("against " + e.violatedDirective + ": " + e.blockedURI));
		addEventListener("unhandledrejection", (e) => console.error(e.reason + " " + e.reason?.stack));
	}`})
	must(t, err)
	tree, err := c.call("browsingContext.getTree", dict{})
	must(t, err)
	return &Browser{c, []string{tree.Get("contexts.0.context").String()}}
}

// A program serves BiDi on a port that it prints.
type program struct{ names, arguments []string }

func firefox(t *testing.T, dir string) program {
	const preferences = `
		user_pref("network.dns.disabled", true);
		user_pref("dom.ipc.processPrelaunch.enabled", false);
		user_pref("fission.webContentIsolationStrategy", 0);
		user_pref("dom.ipc.keepProcessesAlive.web", 1);
		user_pref("browser.sessionhistory.max_total_viewers", 0);
		user_pref("layout.frame_rate", 30);
		user_pref("ui.prefersReducedMotion", 1);
		user_pref("ui.caretBlinkTime", 0);
		user_pref("places.history.enabled", false);
		user_pref("browser.cache.disk.enable", false);`
	must(t, os.WriteFile(filepath.Join(dir, "user.js"), []byte(preferences), 0o644))
	return program{[]string{"firefox-esr", "firefox"}, []string{"--headless", "--no-remote", "--profile", dir, "--remote-debugging-port", "0"}}
}

// Chromium speaks BiDi through its driver, which starts it. Its headless shell has the same engine, and no windows of its own to draw.
func chromium(t *testing.T) (program, dict) {
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--disable-component-update", "--disable-dev-shm-usage",
		"--disable-site-isolation-trials", "--disable-features=BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance", // one process for all pages
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	return program{[]string{"chromedriver"}, []string{"--port=0"}}, dict{
		"browserName": "chrome-headless-shell", "goog:chromeOptions": dict{"binary": testenv.Program(t, "chromium-headless-shell"), "args": flags},
	}
}

var listening = regexp.MustCompile(`(?:listening on ws://127\.0\.0\.1:|successfully on port )(\d+)\D`)

func portIn(t *testing.T, log string) string {
	for deadline := time.Now().Add(4 * patience); ; time.Sleep(20 * time.Millisecond) {
		text, err := os.ReadFile(log)
		must(t, err)
		if found := listening.FindSubmatch(text); found != nil {
			return string(found[1])
		} else if time.Now().After(deadline) {
			t.Fatalf("the browser did not start:\n%s", text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
