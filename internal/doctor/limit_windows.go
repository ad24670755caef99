package doctor

func addressLimit() int64 { return 0 }
