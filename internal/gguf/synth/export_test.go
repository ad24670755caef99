package synth

// Size returns the size of the file.
func (y Yardstick) Size() int64 { return y.file().Size() }
