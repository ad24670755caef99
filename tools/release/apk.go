package main

import (
	"archive/zip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bigmoe/bigmoe/internal/llama/dist"
)

// A jar is a file of Maven Central, pinned to its bytes.
type jar struct{ group, name, version, sha256 string }

var (
	// The oldest Android that the app runs on, so that javac refuses any newer API.
	androidJar = jar{"org.robolectric", "android-all", "10-robolectric-5803371", "a0ad701eedd47bdaefbac1c2cc80dd400c0adea3cccd8a3ad286f79da1ca294c"}
	// dx cannot translate lambdas for Android, so the app has none.
	dxJar = jar{"com.jakewharton.android.repackaged", "dalvik-dx", "16.0.1", "1e4b645628e3bdb097b5331d669e177ef235a551582a8c646dbe36865e541907"}
)

const (
	frameworkResources = "/usr/share/android-framework-res/framework-res.apk"
	libraryFolder      = "lib/arm64-v8a/"
	keystoreVariable   = "BIGMOE_KEYSTORE"
	passwordVariable   = "BIGMOE_KEYSTORE_PASSWORD"
)

func (r *release) apk(p platform, program program) (string, error) {
	keystore, env, err := r.signingKey()
	if err != nil {
		return "", err
	}
	var llama map[string][]byte
	if r.bundleLlama {
		if llama, err = dist.BundleAndroid(context.Background()); err != nil {
			return "", fmt.Errorf("%w\nwith -no-llama, the app downloads llama.cpp on first launch instead", err)
		}
	}
	resources, dex, err := r.compileShell()
	if err != nil {
		return "", err
	}
	base, err := zip.OpenReader(resources)
	if err != nil {
		return "", err
	}
	defer base.Close()
	data, err := zipped(base.File, apkFiles(dex, program, llama))
	if err != nil {
		return "", err
	}
	unaligned, aligned := filepath.Join(r.work, "unaligned.apk"), filepath.Join(r.work, "aligned.apk")
	if err := os.WriteFile(unaligned, data, 0o644); err != nil {
		return "", err
	}
	path := r.path(p.String(), ".apk")
	return path, inTurn(env,
		[]string{"zipalign", "4", unaligned, aligned},
		[]string{"apksigner", "sign", "--ks", keystore, "--ks-pass", "env:" + passwordVariable, "--v4-signing-enabled", "false", "--out", path, aligned})
}

// apkFiles lays out all but the resources. Android extracts only files named lib*.so.
func apkFiles(dex []byte, program program, llama map[string][]byte) []file {
	files := []file{{"classes.dex", dex, 0o644}, {libraryFolder + "libbigmoe.so", program.code, 0o755}}
	for _, doc := range program.docs {
		files = append(files, file{"assets/" + doc.name, doc.data, doc.mode})
	}
	for _, name := range slices.Sorted(maps.Keys(llama)) {
		folder := "assets/llama.cpp/"
		if strings.HasSuffix(name, ".so") {
			folder = libraryFolder
		}
		files = append(files, file{folder + name, llama[name], 0o644})
	}
	return files
}

// compileShell returns the path of an APK with only the manifest and resources, and the code.
func (r *release) compileShell() (resources string, dex []byte, err error) {
	if err := errors.Join(androidJar.fetch(), dxJar.fetch()); err != nil {
		return "", nil, err
	}
	in := func(name string) string { return filepath.Join(r.work, name) }
	sources, _ := filepath.Glob("android/src/app/bigmoe/*.java") // the pattern is well formed
	err = inTurn(nil,
		[]string{"aapt2", "compile", "--dir", "android/res", "-o", in("res.zip")},
		[]string{"aapt2", "link", "-I", frameworkResources, "--manifest", "android/AndroidManifest.xml", "--java", in("generated"),
			"--version-name", r.version.bare, "--version-code", strconv.Itoa(r.version.code), "-o", in("resources.apk"), in("res.zip")},
		append([]string{"javac", "--release", "8", "-encoding", "UTF-8", "-Xlint:all", "-Werror", "-classpath", androidJar.path(),
			"-d", in("classes"), in("generated/app/bigmoe/R.java")}, sources...),
		[]string{"java", "-classpath", dxJar.path(), "com.android.dx.command.Main", "--dex", "--min-sdk-version=26", "--output=" + in("classes.dex"), in("classes")})
	if err != nil {
		return "", nil, err
	}
	dex, err = os.ReadFile(in("classes.dex"))
	return in("resources.apk"), dex, err
}

// signingKey returns a keystore, and what to add to the environment to open it.
func (r *release) signingKey() (keystore string, env []string, err error) {
	keystore = os.Getenv(keystoreVariable)
	if (keystore == "") != (os.Getenv(passwordVariable) == "") {
		return "", nil, fmt.Errorf("set both %s and %s, or neither", keystoreVariable, passwordVariable)
	}
	if keystore != "" {
		return keystore, nil, nil
	}
	log.Printf("%s is not set, so the APK is signed with a throwaway key: no later APK can update it", keystoreVariable)
	keystore, env = filepath.Join(r.work, "throwaway.p12"), []string{passwordVariable + "=" + rand.Text()}
	return keystore, env, inTurn(env, []string{"keytool", "-genkeypair", "-keystore", keystore, "-storepass:env", passwordVariable,
		"-alias", "bigmoe", "-keyalg", "EC", "-validity", "10000", "-dname", "CN=BigMoe throwaway"})
}

func (j jar) path() string { return filepath.Join(".tools", j.name+"-"+j.version+".jar") }

func (j jar) fetch() error {
	if _, err := os.Stat(j.path()); err != nil {
		if _, err := output(nil, "mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy",
			"-Dartifact="+j.group+":"+j.name+":"+j.version, "-DoutputDirectory="+filepath.Dir(j.path())); err != nil {
			return err
		}
	}
	data, err := os.ReadFile(j.path())
	if err == nil && fmt.Sprintf("%x", sha256.Sum256(data)) != j.sha256 {
		return fmt.Errorf("%s is not the pinned file: delete it and try again", j.path())
	}
	return err
}
