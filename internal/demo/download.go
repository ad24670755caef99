package demo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// pinnedFile is a file of a checkpoint and what it must hold.
type pinnedFile struct {
	name   string
	size   int64
	sha256 string
}

// hubError reports a file that the hub did not deliver as pinned.
type hubError struct {
	url string
	err error
}

func (e *hubError) Error() string { return fmt.Sprintf("downloading %s: %v", e.url, e.err) }
func (e *hubError) Unwrap() error { return e.err }

var (
	errChecksum = errors.New("its SHA-256 is not the expected one")
	errStalled  = errors.New("the server stopped answering")

	stallTimeout = 20 * time.Second
	retryPause   = time.Second // times the number of failures
)

// maxFailures bounds the attempts in a row that bring no new byte.
const maxFailures = 5

// download reads a pinned file from the hub, resuming where a connection is cut. It withholds the
// last bytes if the hash is wrong, so whoever has read them all has read the right ones.
type download struct {
	ctx      context.Context
	url      string
	file     pinnedFile
	progress func(done, total int64) // may be nil

	hash     hash.Hash
	done     int64
	failures int
	conn     *connection
	err      error
}

func (c checkpoint) download(ctx context.Context, file pinnedFile, progress func(done, total int64)) *download {
	endpoint := strings.TrimRight(cmp.Or(strings.TrimSpace(os.Getenv("HF_ENDPOINT")), "https://huggingface.co"), "/")
	return &download{
		ctx: ctx, url: fmt.Sprintf("%s/%s/resolve/%s/%s", endpoint, c.repository, c.commit, file.name),
		file: file, progress: progress, hash: sha256.New(),
	}
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil {
		n, err := d.attempt(p[:min(int64(len(p)), d.file.size-d.done)])
		if n > 0 || err == nil {
			return d.accept(p[:n])
		}
		d.Close()
		d.failures++
		// A hub that was never reached is probably not there; nobody should wait for it.
		if d.done == 0 || d.failures >= maxFailures {
			d.err = &hubError{d.url, err}
			break
		}
		select {
		case <-d.ctx.Done():
			d.err = d.ctx.Err()
		case <-time.After(time.Duration(d.failures-1) * retryPause):
		}
	}
	return 0, d.err
}

func (d *download) attempt(p []byte) (n int, err error) {
	if d.conn == nil {
		if d.conn, err = connect(d.ctx, d.url, d.done); err != nil {
			return 0, err
		}
	}
	if n, err = d.conn.Read(p); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (d *download) accept(p []byte) (int, error) {
	d.hash.Write(p)
	d.done, d.failures = d.done+int64(len(p)), 0
	if d.done == d.file.size {
		if hex.EncodeToString(d.hash.Sum(nil)) != d.file.sha256 {
			d.err = &hubError{d.url, errChecksum}
			return 0, d.err
		}
		d.err = io.EOF
	}
	if d.progress != nil {
		d.progress(d.done, d.file.size)
	}
	return len(p), nil
}

func (d *download) Close() {
	if d.conn != nil {
		d.conn.close()
		d.conn = nil
	}
}

// connection is one request, which fails if it is ever waited on for stallTimeout.
type connection struct {
	body     io.ReadCloser
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
}

// connect requests a file from the given offset on.
func connect(ctx context.Context, address string, offset int64) (_ *connection, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &connection{body: http.NoBody, cancel: cancel, watchdog: time.AfterFunc(stallTimeout, func() { cancel(errStalled) })}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the address, which after a redirect is long and signed
	}
	c.body = response.Body
	switch response.StatusCode {
	case http.StatusPartialContent:
	case http.StatusOK: // the range, if any, was ignored
		if _, err := io.CopyN(io.Discard, c, offset); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return c, nil
}

func (c *connection) Read(p []byte) (int, error) {
	c.watchdog.Reset(stallTimeout)
	defer c.watchdog.Stop()
	return c.body.Read(p)
}

func (c *connection) close() {
	c.watchdog.Stop()
	c.cancel(nil)
	c.body.Close()
}
