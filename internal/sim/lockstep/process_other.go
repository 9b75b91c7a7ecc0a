//go:build !linux && !darwin

package lockstep

import "os/exec"

// Build refuses, so none of this is used.

type process struct{}

func spawn(string, []string, []string, *workshop, bool) (*process, error) { return nil, errPlatform }

func (*process) read([]byte) int { return 0 }

func (*process) write([]byte) {}

func (*process) quit() {}

func (*process) kill() {}

func (*process) end() int { return -1 }

func newJanitor(...string) *exec.Cmd { return nil }
