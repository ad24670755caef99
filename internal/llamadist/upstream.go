package llamadist

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"time"
)

type archive struct {
	name   string
	size   int64
	sha256 string
}

// upstream is one archive of llama.cpp's own releases.
type upstream struct {
	archive
	url            string
	connect, stall time.Duration // how long to wait for an answer, and then for more bytes
}

func pinnedUpstream() upstream {
	a := pinnedArchives[runtime.GOOS+"/"+runtime.GOARCH]
	url := fmt.Sprintf("https://github.com/ggml-org/llama.cpp/releases/download/%[1]s/llama-%[1]s-bin-%[2]s", pinnedBuild, a.name)
	return upstream{a, url, 10 * time.Second, 30 * time.Second}
}

func (u upstream) source() source { return source{FromUpstream, "upstream", u.fill} }

// errWrongHash ends the search: someone who altered one download should not pick the next.
var errWrongHash = errors.New("the download is not the pinned file")

func (u upstream) fill(ctx context.Context, dir string, opts Options) error {
	if u.name == "" {
		return unavailable("there is no archive for %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	data, err := u.download(ctx, opts)
	if err != nil {
		return unavailable("downloading %s: %w", u.url, err)
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != u.sha256 {
		return fmt.Errorf("%w: %s gave %d bytes with SHA-256 %x, not %d bytes with %s; a proxy may have altered it: "+
			"try another network, or set BIGMOE_LLAMA_SOURCE=debian or BIGMOE_LLAMA_DIR", errWrongHash, u.url, len(data), sum, u.size, u.sha256)
	}
	if strings.HasSuffix(u.name, ".zip") {
		return unpack(dir, zipEntries(data))
	}
	return unpack(dir, tarEntries(data))
}

// download returns the archive, or at most one byte more than it should have.
func (u upstream) download(ctx context.Context, opts Options) ([]byte, error) {
	const task = "Downloading llama.cpp " + pinnedLlama
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(u.connect, func() { cancel(errors.New("the server does not answer")) })
	defer watchdog.Stop()

	opts.report(task, 0, u.size)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which the caller names
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d", resp.StatusCode)
	}
	data := bytes.NewBuffer(make([]byte, 0, u.size+1))
	body := io.LimitReader(resp.Body, u.size+1)
	for chunk := make([]byte, 256<<10); ; {
		watchdog.Reset(u.stall)
		n, err := body.Read(chunk)
		data.Write(chunk[:n])
		opts.report(task, min(int64(data.Len()), u.size), u.size)
		if err == io.EOF {
			return data.Bytes(), nil
		} else if err != nil {
			return nil, err
		}
	}
}
