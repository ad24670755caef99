package llama

import (
	"errors"
	"fmt"

	"golang.org/x/sys/windows"
)

// openLibrary looks for dependencies beside the library, and never in the working directory or PATH.
func openLibrary(path string) (uintptr, error) {
	handle, err := windows.LoadLibraryEx(path, 0, windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR|windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	if errors.Is(err, windows.ERROR_MOD_NOT_FOUND) {
		err = fmt.Errorf("%w (llama.cpp needs Microsoft's Visual C++ Redistributable)", err)
	}
	return uintptr(handle), err
}

func closeLibrary(handle uintptr) { _ = windows.FreeLibrary(windows.Handle(handle)) }

func findSymbol(handle uintptr, name string) uintptr {
	address, _ := windows.GetProcAddress(windows.Handle(handle), name)
	return address
}
