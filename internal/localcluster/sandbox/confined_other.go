//go:build !linux

package sandbox

import "errors"

var errNotLinux = errors.New("it needs Linux")

func findBubblewrap(Options) (string, error) { return "", errNotLinux }

func (r *Runner) startConfined(Command) (*Process, error) { return nil, errNotLinux }

// Enter does nothing where there is no sandbox.
func Enter() {}
