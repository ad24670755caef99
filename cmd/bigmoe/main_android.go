package main

import "github.com/bigmoe/bigmoe/internal/android"

func init() { android.Adapt() }
