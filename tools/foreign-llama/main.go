// Command foreign-llama installs Debian's llama.cpp for another architecture into the cache, and
// prints its folder. .ci/cross runs it under qemu.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bigmoe/bigmoe/internal/llama/dist"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: foreign-llama amd64|arm64")
	}
	dir, err := dist.Foreign(context.Background(), os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
