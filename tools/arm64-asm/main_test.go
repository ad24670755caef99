package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bigmoe/bigmoe/internal/sys/testenv"
)

func TestTheKernelsAreCurrent(t *testing.T) {
	testenv.Program(t, assembler)
	const dir = "../../internal/kernel"
	files, err := generate(dir)
	if err != nil {
		t.Fatal(err)
	}
	committed, _ := filepath.Glob(dir + "/*_arm64.s")
	if len(committed) != len(files) {
		t.Errorf("%d sources, and these outputs: %v", len(files), committed)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is stale: run go generate ./internal/kernel", path)
		}
	}
}

func generateOne(t *testing.T, body string) (string, error) {
	testenv.Program(t, assembler)
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "arm64"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"p_arm64.go":  "package p\nimport \"os\"\ntype block struct{ a byte; b [4]int32 }\ntype foreign struct{ f os.File; b int }\nfunc f(scale float32, in []block, n int) float32",
		"layout.h":    "#define SIZE 32 // bytes",
		"arm64/f.asm": "#include \"../layout.h\"\nfunc f\n" + body,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	files, err := generate(dir)
	return files[filepath.Join(dir, "f_arm64.s")], err
}

func TestTranslation(t *testing.T) {
	got, err := generateOne(t, `.arch armv8.2-a+dotprod
		.macro square sum, of
			.irp n, 1
				ldur \of_q, [in, #SIZE+block_b]
				sdot \sum.4s, v\n.16b, \of\().16b
			.endr
		.endm
		vector quants, 1
	1:	square scale, quants
		cbnz n, 1b`)
	want := `TEXT ·f(SB), NOSPLIT, $0-44
	FMOVS scale+0(FP), F0
	MOVD in_base+8(FP), R0
	MOVD in_len+16(FP), R1
	MOVD n+32(FP), R2
	WORD $0x3cc24001 // ldur q1, [x0, #36]
	WORD $0x4e819420 // sdot v0.4s, v1.16b, v1.16b
	WORD $0xb5ffffc2 // cbnz x2, #-8
	FMOVS F0, ret+40(FP)
	RET
`
	if err != nil || !strings.HasSuffix(got, want) {
		t.Errorf("%v\n%s", err, got)
	}
}

func TestRefusals(t *testing.T) {
	for body, want := range map[string]string{
		"sdot v0.4s, v1.16b, v1.16b": "requires: dotprod",
		"mov w18, #1":                "not ours",
		"ret":                        "not ours",
		"b elsewhere":                "does not define",
		"add x0, x0, #foreign_b":     "error",
		".word 0xffffffff\nnop":      "no instruction",
	} {
		if _, err := generateOne(t, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", body, err, want)
		}
	}
}
