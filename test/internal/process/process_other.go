//go:build !linux

package process

import "errors"

// Usage measures the process.
func (p *Process) Usage() (Usage, error) {
	return Usage{}, errors.New("measuring a process needs Linux")
}
