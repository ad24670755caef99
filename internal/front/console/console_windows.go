package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// A console shows escape sequences as text until it is told to obey them. Its code page does not
// matter, as Go speaks UTF-16 to it.
func init() {
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		var mode uint32
		if console := windows.Handle(stream.Fd()); windows.GetConsoleMode(console, &mode) == nil {
			_ = windows.SetConsoleMode(console, mode|windows.ENABLE_PROCESSED_OUTPUT|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
		}
	}
}
