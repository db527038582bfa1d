package process

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage measures the process.
func (p *Process) Usage() (Usage, error) {
	pid := p.PID()
	// This is clock_getcpuclockid(3), which counts nanoseconds where /proc counts ticks of 10 ms.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		return Usage{}, fmt.Errorf("the CPU time of process %d: %w", pid, err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, err
	}
	usage := Usage{CPU: time.Duration(cpu.Nano())}
	for field, bytes := range map[string]*int64{"VmRSS:": &usage.Memory, "VmHWM:": &usage.PeakMemory} {
		_, value, _ := strings.Cut(string(status), field)
		if _, err := fmt.Sscan(value, bytes); err != nil {
			return Usage{}, fmt.Errorf("%s of process %d: %w", field, pid, err)
		}
		*bytes <<= 10
	}
	return usage, nil
}
