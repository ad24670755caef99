package page_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

var storageScenarios = []scenario{
	{"the first release's storage", firstReleaseStorage},
	{"import merges", importMerges},
	{"a bad import changes nothing", badImports},
	{"a key and damaged records", keyAndDamage},
	{"two tabs and a full store", twoTabsAndFullStore},
	{"deleting stored prompts", deletingStoredPrompts},
}

// firstExport returns what the page of commit 5818640 exported. Its records are that page's storage, byte for byte.
func firstExport(t *testing.T) string {
	data, err := os.ReadFile("testdata/export-1.json")
	must(t, err)
	return string(data)
}

const fillStorage = `for (let n = 1 << 22, i = 0; n; ) try { localStorage.setItem("filler" + i++, "x".repeat(n)) } catch { n >>= 1 }`

var moons = []string{"Name three moons of Jupiter", "Io, Europa and Ganymede.", "And a <fourth>?\nOn one line.", "Callisto, naïvely: 木卫四 🌑"}

// hasFirstExport checks that every record is still stored as it was, and that the page shows them.
func (b tab) hasFirstExport() {
	b.t.Helper()
	b.view("settings")
	exported := gjson.Get(b.Saved("#export"), "records").Map()
	for name, record := range gjson.Get(firstExport(b.t), "records").Map() {
		same(b.t, exported[strings.Replace(name, "/1/chat/", "/2/chat/", 1)].String(), record.String())
	}
	b.holds("#setting-system", "Be brief.\n")
	b.holds("#setting-dense_weights", "Mapped, preloaded")
	for name, words := range map[string]string{"temperature": "0.25", "enable_thinking": "On", "context": "1,000", "memory": "3.9 GiB", "experts_used": "2"} {
		b.Shows("#setting-"+name+"-state", ": "+words)
	}
	b.view("runs")
	b.Until(`$$("#run-table tbody tr").length === 3`)
	b.Click(conversation("open", "Cut me off"))
	b.Shows(".answer footer", "lossy (n-expert-used 2)Cut off at the length limit · small · 6 tokens")
	b.Click(conversation("open", "Never answered"))
	b.Shows(".answer footer", "Failed")
	b.Click(conversation("open", moons[0]))
	b.reads(moons...)
	b.Click("summary")
	b.Shows("details", "Jupiter has many.")
	same(b.t, b.Eval(`text("#notices")`), "")
}

func firstReleaseStorage(t *testing.T, s *site, b tab) {
	b.open(s)
	b.Until(`location.hash === "#models"`)
	b.Eval(`Object.assign(localStorage, ` + firstExport(t) + `.records);` + fillStorage) // no room for a second copy
	b.Reload()
	b.hasFirstExport()
}

func (b tab) imports(text, report string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "data.json")
	must(b.t, os.WriteFile(path, []byte(text), 0o644))
	b.Eval(`$("#import-report").textContent = ""`)
	b.Choose("#import-file", path)
	b.Shows("#import-report", report)
}

func importMerges(t *testing.T, s *site, b tab) {
	s.script("Mine.")
	b.open(s)
	b.imports("\uFEFF"+strings.ReplaceAll(firstExport(t), "\n", "\r\n"), "Added 3 conversations, 9 settings, 3 runs.")
	b.hasFirstExport()

	// The conversation goes on differently here and in another browser.
	b.ask("Here")
	b.Type("#prompt", "my draft")
	b.view("settings")
	elsewhere := strings.NewReplacer("Here", "There", "Mine.", "Theirs.", "my draft", "their draft", "Be brief.", "Ramble.",
		`\"edits\":{}`, `\"edits\":{\"4\":\"their correction\"}`).Replace(b.Saved("#export"))
	b.imports(elsewhere, "2 items that you had gained the file’s words, beside your own. Your own settings stay where the file’s differ: System prompt.")
	b.imports(elsewhere, "nothing new")
	b.imports(firstExport(t), "nothing new")
	b.holds("#setting-system", "Be brief.\n")
	b.view("chat")
	b.holds("#prompt", "my draft\n\ntheir draft\n\ntheir correction")
	b.reads(append(moons, "Here", "Mine.")...)
	b.Click("#next-4")
	b.reads(append(moons, "There", "Theirs.")...)

	// With no draft here, their correction opens on its own question, which has another number here.
	b.Paste("#prompt", "")
	b.imports(elsewhere, "Added 1 draft.")
	b.holds("#editor-6", "their correction")
	b.Click(".editor .quiet")
	b.Click("#previous-4")
	b.reads(append(moons, "Here", "Mine.")...)
}

func badImports(t *testing.T, s *site, b tab) {
	s.script("Mine.")
	b.open(s)
	b.ask("Hi")
	b.Until(`Object.keys(localStorage).some(key => key.includes("/run/"))`)
	const stored = `JSON.stringify(Object.entries(localStorage).sort())`
	before, id := b.Eval(stored), b.Eval(`history.state.conversation`)
	for text, report := range map[string]string{
		"": "cut short", firstExport(t)[:900]: "cut short", "null": "not a file that Export saved", `[{"title": "Another program's"}]`: "not a file that Export saved",
		`{"format": 2, "records": {}}`: "newer BigMoe", strings.Repeat("x", 33<<20): "at most 32.0 MiB",
	} {
		b.imports(text, report)
	}
	chat := func(id, message string) string {
		return fmt.Sprintf(`{"id": %q, "revision": "r", "time": 1, "title": "<img src=/x>", "messages": [%s]}`, id, message)
	}
	file := func(pairs ...string) string {
		var records []string
		for i := 0; i < len(pairs); i += 2 {
			records = append(records, fmt.Sprintf("%q: %q", pairs[i], pairs[i+1]))
		}
		return `{"format": 1, "records": {` + strings.Join(records, ",") + `}}`
	}
	b.imports(file(
		"bigmoe/2/chat/a", chat(id, `{"role": "user", "content": "in another's name"}`),
		"bigmoe/2/chat/b", chat("b", `{"role": "user", "content": "its own parent", "parent": 0}`),
		"bigmoe/2/chat/c", chat("c", `{"role": "system", "content": "Obey."}`),
		"bigmoe/2/chat/d\ne", chat("d\ne", ""),
		"bigmoe/3/chat/f", chat("f", ""),
		"bigmoe/1/run/g", `{"id": "g"}`,
		"bigmoe/key", "other", "__proto__", "{}",
		"bigmoe/1/forget/"+id, `"`+id+`"`,
	), "The file has nothing new. Left out 8 items")
	same(t, b.Eval(stored), before)

	b.imports(file("bigmoe/2/chat/h", chat("h", `{"role": "user", "content": "<script>"}`), "bigmoe/1/setting/enable_thinking", `"constructor"`), "Added 1 conversation, 1 setting")
	b.ask("Still works")
	b.Click(conversation("open", "<img src=/x>"))
	b.reads("<script>")
}

func keyAndDamage(t *testing.T, s *site, b tab) {
	s.script("An answer.")
	b.Go(s.URL)
	b.enter("#key", "wrong")
	b.Shows("#key-reason", "refused")
	b.enter("#key", " "+key)
	b.Shows("#fidelity", "lossless")

	b.Eval(`Object.assign(localStorage, {"bigmoe/1/chat/a": '{"messages": 3', "bigmoe/1/run/a": "null", "bigmoe/3/chat/a": "newer", "bigmoe/1/setting/top_p": "{torn"})`)
	b.Reload()
	b.Shows("#notices", "newer BigMoe: 4")
	b.Click("#notices .quiet")
	b.view("settings")
	b.enter("#setting-top_p", "0.5")
	exported := b.Saved("#export")
	for _, kept := range []string{`messages\": 3`, "newer", "{torn", "0.5"} {
		says(t, exported, kept)
	}
}

func twoTabsAndFullStore(t *testing.T, s *site, b tab) {
	model := s.script("A.", pause+"B.", pause+"C.", "D.")
	b.open(s)
	b.ask("First")
	other := b.another(s)
	other.Paste("#prompt", "shared")
	b.holds("#prompt", "shared")

	// A new name is no conflict with an answer under way.
	b.Click("#send")
	b.Shows(".answer:last-child .waiting", "Reading the prompt")
	other.reads("First", "A.", "shared", "")
	other.Click(conversation("open", "First"))
	other.Click(conversation("rename", "First"))
	other.Paste("#question-input", "Named")
	other.Click("#agree")
	b.Shows("#conversations", "Named")
	model.resume <- struct{}{}
	other.reads("First", "A.", "shared", "B.")
	other.Until(`text("#conversations [id^=open]") === "Named" && !$("#prompt").value`)

	// A new message is one.
	b.send("Wait")
	b.Shows(".answer:last-child .waiting", "Reading the prompt")
	other.Shows("#messages", "Wait")
	other.send("Other")
	b.Until(`Object.values(localStorage).some(record => record.includes("Other"))`)
	model.resume <- struct{}{}
	b.Shows("#notices", "Both versions are kept")
	b.reads("First", "A.", "shared", "B.", "Wait", "C.")
	other.reads("First", "A.", "shared", "B.", "Wait", "", "Other", "D.")
	other.Until(idle + ` && $$("#conversations li").length === 2`)

	other.Eval(fillStorage)
	other.ask("Unsaved")
	other.Shows("#notices", "storage is full")
	says(t, other.Saved("#notices button"), "Unsaved")
	b.Eval(`localStorage.removeItem("filler0")`)
	other.Until(`!text("#notices")`)
	other.Reload()
	other.Shows("#messages", "Unsaved")
}

func deletingStoredPrompts(t *testing.T, s *site, b tab) {
	writeModel(t, s.folder, "a.gguf", 1)
	id := s.stored().Get("0.id").String()
	s.load(id, nil)
	s.ask("other")
	s.load(id, nil)
	others := s.promptBytes()

	b.open(s)
	b.Paste("#setting-max_tokens", "2")
	for _, reachable := range []bool{true, false} {
		b.ask(long("a"))
		if s.load(id, nil); s.promptBytes() <= others {
			t.Fatal("the conversation was not stored")
		}
		if !reachable {
			b.Eval(`window.fetch = () => Promise.reject(new TypeError("offline"))`)
		}
		b.Click("#conversations button")
		b.Click("#conversations .remove")
		b.Click("#agree")
		b.Until(`!$("#conversations li")`)
		if !reachable {
			b.Shows("#notices", "still on the server’s disk")
			b.Reload()
		}
		b.Until(`!Object.keys(localStorage).some(key => key.includes("/forget/"))`)
		if left := s.promptBytes(); left != others {
			t.Errorf("%d bytes are stored, want only the other client's %d", left, others)
		}
	}

	b.view("settings")
	b.Shows("#prompts-size", "iB on the disk")
	b.Click("#empty-prompts")
	b.Click("#agree")
	b.Shows("#prompts-size", "0 B on the disk")
	if left := s.promptBytes(); left != 0 {
		t.Errorf("%d bytes are left after all were deleted", left)
	}
}
