package kernel

// stream brings memory into the first-level cache as fast as it can.
func stream(memory []byte)
