package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// libgcc-s1, libgomp1 and libstdc++6 are for upstream's llama.cpp, which is installed on first use.
const control = `Package: bigmoe
Version: %s
Architecture: %s
Installed-Size: %d
Maintainer: BigMoe maintainers <maintainers@users.noreply.bigmoe.example>
Section: science
Priority: optional
Depends: ca-certificates, libc6, libgcc-s1, libgomp1, libstdc++6
Homepage: https://github.com/bigmoe/bigmoe
Description: run Mixture-of-Experts models that are larger than memory
 BigMoe reads from disk only the experts that each token is routed to, and
 gives the same results as llama.cpp with the whole model in memory.
`

func (r *release) deb(p platform, program program) (string, error) {
	files := []file{
		{"DEBIAN/control", fmt.Appendf(nil, control, r.version.debian(), p.arch, len(program.code)>>10), 0o644},
		{"usr/bin/bigmoe", program.code, 0o755},
	}
	for _, doc := range slices.Concat(program.docs, program.manual) {
		if doc.name == "LICENSE" {
			doc.name = "copyright"
		}
		files = append(files, file{"usr/share/doc/bigmoe/" + doc.name, doc.data, doc.mode})
	}
	for _, shell := range shells {
		if shell.inDebian != "" {
			files = append(files, file{shell.inDebian, r.completions[shell.name], 0o644})
		}
	}
	root := filepath.Join(r.work, "deb_"+p.arch)
	if err := writeTree(root, files); err != nil {
		return "", err
	}
	path := r.path(p.arch, ".deb")
	return path, inTurn([]string{fmt.Sprint("SOURCE_DATE_EPOCH=", fileDate.Unix())},
		[]string{"dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, path})
}

// writeTree writes files with their own modes, whatever the umask.
func writeTree(root string, files []file) error {
	for _, f := range files {
		path := filepath.Join(root, f.name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := cmp.Or(os.WriteFile(path, f.data, f.mode), os.Chmod(path, f.mode)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}
