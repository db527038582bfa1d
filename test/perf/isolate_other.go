//go:build !linux

package main

import (
	"context"
	"errors"
)

func isolate(context.Context) (inside bool, err error) {
	return false, errors.New("a peer runs only in a private network namespace, which needs Linux")
}
