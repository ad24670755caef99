package console

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// Status shows one task at a time: as a bar on a terminal, and otherwise as a
// line when it begins. It is safe for concurrent use.
type Status struct {
	mu       sync.Mutex
	out      io.Writer
	task     string
	progress *mpb.Progress
	bar      *mpb.Bar
}

// NewStatus returns a status that writes to out.
func NewStatus(out io.Writer) *Status { return &Status{out: out} }

// SetOutput makes the status write to out from now on.
func (s *Status) SetOutput(out io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	s.out = out
}

// Bytes follows a task that is measured in bytes. A total of 0 means unknown.
func (s *Status) Bytes(task string, done, total int64) {
	s.show(task, done, total, func() []decor.Decorator {
		start := time.Now()
		return []decor.Decorator{decor.CountersKibiByte("% .1f / % .1f"), decor.Any(func(now decor.Statistics) string {
			return pace(now.Current-done, now.Total-now.Current, time.Since(start))
		})}
	})
}

// pace gives the speed and the time left. It counts only the bytes gained, as a resumed task does not start at 0.
func pace(gained, left int64, elapsed time.Duration) string {
	if gained <= 0 {
		return ""
	}
	rate := float64(gained) / elapsed.Seconds()
	return fmt.Sprintf("  % .1f/s  %v left", decor.SizeB1024(rate), time.Duration(float64(left)/rate)*time.Second)
}

// Count follows a task that is measured in items.
func (s *Status) Count(task string, done, total int) {
	s.show(task, int64(done), int64(total), func() []decor.Decorator { return []decor.Decorator{decor.CountersNoUnit("%d / %d")} })
}

func (s *Status) show(task string, done, total int64, figures func() []decor.Decorator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if task != s.task {
		s.clear()
		if s.task = task; !IsTerminal(s.out) || total == 0 {
			fmt.Fprintf(s.out, "%s...\n", Inert(task))
		}
	}
	if s.bar == nil && total > 0 && IsTerminal(s.out) {
		s.progress = newProgress(s.out)
		s.bar = s.progress.AddBar(0, mpb.BarWidth(30), mpb.PrependDecorators(decor.Name(Inert(task))), mpb.AppendDecorators(figures()...))
	}
	if s.bar != nil {
		s.bar.SetTotal(total, false)
		s.bar.SetCurrent(done)
	}
}

// newProgress draws on a terminal. mpb cannot see one behind a spool, so it is told.
func newProgress(terminal io.Writer) *mpb.Progress {
	spool, spooled := terminal.(*Spool)
	if !spooled {
		return mpb.New(mpb.WithOutput(terminal))
	}
	width, _, _ := term.GetSize(int(spool.out.(*os.File).Fd()))
	return mpb.New(mpb.WithOutput(spool), mpb.ForceTTY(), mpb.WithAutoRefresh(), mpb.WithWidth(width))
}

// Clear removes the bar, so that something else can be printed.
func (s *Status) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
}

func (s *Status) clear() {
	if s.bar != nil {
		s.bar.Abort(true)
		s.progress.Wait()
	}
	s.task, s.bar = "", nil
}

// Printf prints a line in place of the bar.
func (s *Status) Printf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
	fmt.Fprintln(s.out, Inert(fmt.Sprintf(format, args...)))
}

// Notice prints something that the user should know.
func (s *Status) Notice(text string) { s.Printf("note: %s", text) }
