package bench

import (
	"os"

	"golang.org/x/sys/windows"
)

// evict relies on NTFS purging a file that is opened unbuffered while nothing else has it open or mapped.
func evict(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|windows.O_FILE_FLAG_NO_BUFFERING, 0)
	if err != nil {
		return err
	}
	return file.Close()
}
