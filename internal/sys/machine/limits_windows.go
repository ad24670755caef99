package machine

func readLimits() limits { return limits{} }

func addressRoom(limits) int64 { return Unmeasured }
