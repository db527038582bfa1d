//go:build !linux

package sandbox

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("it needs Linux")

type confinement struct{}

func newConfinement(Options, string) (*confinement, error) { return nil, errNotLinux }

func (*confinement) prepare(context.Context, *Pod, PodOptions) error { return errNotLinux }

func (*confinement) start(*Pod, Command) (*Process, error) { return nil, errNotLinux }

func (*confinement) close() {}

// Enter does nothing where there is no sandbox.
func Enter() {}
