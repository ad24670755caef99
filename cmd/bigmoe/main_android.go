package main

import "github.com/bigmoe/bigmoe/internal/sys/android"

func init() { android.Adapt() }
