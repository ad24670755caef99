package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

type version struct {
	bare string // as in 1.2.0-rc.1
	code int    // Android's, which must not fall from one release to the next
}

var versionForm = regexp.MustCompile(`^v?((0|[1-9]\d{0,2})\.(0|[1-9]\d{0,2})\.(0|[1-9]\d{0,2})(-[0-9A-Za-z.]+)?)$`)

func chooseVersion(name string) (version, error) {
	if name == "" {
		tag, _ := output(nil, "git", "describe", "--tags", "--exact-match", "--match", "v*", "--dirty") // most commits have none
		name = cmp.Or(strings.TrimSpace(string(tag)), "v0.0.0-devel")
	}
	parts := versionForm.FindStringSubmatch(name)
	if parts == nil {
		return version{}, fmt.Errorf("the version %q is not like v1.2.0 or v1.2.0-rc.1, with numbers below 1000", name)
	}
	code := 0
	for _, part := range parts[2:5] {
		n, _ := strconv.Atoi(part)
		code = 1000*code + n
	}
	return version{parts[1], max(code, 1)}, nil
}

// debian spells the version so that dpkg sorts a prerelease before its release.
func (v version) debian() string { return strings.Replace(v.bare, "-", "~", 1) }
