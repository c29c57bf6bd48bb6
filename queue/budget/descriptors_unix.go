//go:build unix

package budget

import "syscall"

// descriptorLimit reads the soft limit, which Go has raised as far as it can at the start.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return enoughDescriptors
	}
	return int(min(limit.Cur, enoughDescriptors))
}
