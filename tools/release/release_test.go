package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"testing"
)

func TestVersion(t *testing.T) {
	for name, want := range map[string]version{"v1.2.3": {"1.2.3", 1002003}, "0.10.0-rc.1": {"0.10.0-rc.1", 10000}, "v0.0.0-devel": {"0.0.0-devel", 1}} {
		if got, err := chooseVersion(name); got != want || err != nil {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	for _, name := range []string{"main", "v1.2", "v1.2.1000", "v01.2.3", "v1.2.3 -X a.b=c", "v1.2.3-../x"} {
		if got, err := chooseVersion(name); err == nil {
			t.Errorf("%s was taken as %v", name, got)
		}
	}
	if got := (version{bare: "1.0.0-rc.1"}).debian(); got != "1.0.0~rc.1" {
		t.Errorf("Debian's version is %s", got)
	}
}

func TestChoose(t *testing.T) {
	got, err := choose("deb, linux/amd64,archive:android/arm64")
	if want := []string{"archive:android/arm64", "archive:linux/amd64", "deb:linux/amd64", "deb:linux/arm64"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := choose("deb,rpm"); err == nil {
		t.Errorf("rpm gave %v", got)
	}
}

func TestAPKHoldsLlamaBesideTheProgram(t *testing.T) {
	llama := map[string][]byte{"libllama.so": []byte("llama"), "LICENSE": []byte("MIT")}
	data, err := zipped(nil, apkFiles([]byte("dex"), program{code: []byte("bigmoe")}, llama))
	if err != nil {
		t.Fatal(err)
	}
	apk, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"lib/arm64-v8a/libbigmoe.so": "bigmoe", "lib/arm64-v8a/libllama.so": "llama", "assets/llama.cpp/LICENSE": "MIT"} {
		if got, err := fs.ReadFile(apk, name); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
}

func TestHalfASigningKeyIsRefused(t *testing.T) {
	t.Setenv(keystoreVariable, "")
	t.Setenv(passwordVariable, "secret")
	if _, _, err := (&release{work: t.TempDir()}).signingKey(); err == nil {
		t.Error("a throwaway key was used, though a real one was meant")
	}
}
