package shim

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/farpod/farpod/pkg/internal/supervisor/wire"
)

// A kubelet's limits for a termination message, and for one taken from the log.
const (
	maxMessageBytes = 4096
	maxTailBytes    = 2048
	maxTailLines    = 80
)

// run is the container's own process.
type run struct {
	oomKills string
	copying  sync.WaitGroup
	mu       sync.Mutex
	tail     []byte
}

func (s *shim) start(process wire.Process) error {
	s.process = process
	switch {
	case process.NonRoot && os.Getuid() == 0:
		return errors.New("container has runAsNonRoot and image will run as root")
	case len(process.Argv) == 0:
		return errors.New("neither the container nor its image has a command")
	case len(process.Files) > 0 && !s.contained:
		return errors.New("the process runtime cannot mount volumes; use --runtime containers")
	}
	for _, file := range process.Files {
		if err := writeFile(file.Path, file); err != nil {
			return fmt.Errorf("a mount with subPath is copied into the container, which its user must be allowed: %w", err)
		}
	}
	if s.contained { // An earlier run's message must not be taken for this one's.
		_ = os.WriteFile(process.MessagePath, nil, 0o666)
	}
	r := &run{oomKills: oomKills()}
	// The process gets our own descriptors, unless we have to remember its last lines.
	output := []*os.File{os.Stdout, os.Stderr}
	for i, ours := range slices.Clone(output) {
		if !process.MessageFromLogs {
			break
		}
		reader, writer, err := os.Pipe()
		if err != nil {
			return err
		}
		defer writer.Close()
		output[i] = writer
		r.copying.Go(func() {
			defer reader.Close()
			_, _ = io.Copy(io.MultiWriter(r, ours), reader)
		})
	}
	err := s.spawn(mainID, process.Argv, fmt.Sprintf("%q", process.Program), output)
	if err == nil {
		s.main = r
	}
	return err
}

func (r *run) Write(output []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tail = append(r.tail, output...)
	r.tail = r.tail[max(len(r.tail)-maxTailBytes, 0):]
	return len(output), nil
}

// spawn names the program by label in its errors, since the real name may hold a Secret.
func (s *shim) spawn(id int, argv []string, label string, output []*os.File) (err error) {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, wire.EnvHostDir+"=") })
	for _, entry := range s.process.Env {
		env = append(env, string(entry))
	}
	cmd := &exec.Cmd{Args: argv, Env: env}
	if output != nil {
		cmd.Stdout, cmd.Stderr = output[0], output[1]
	}
	if cmd.Path, err = LookPath(argv[0], cmd.Env); err == nil {
		err = cmd.Start()
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return fmt.Errorf("exec: %s: %w", label, err)
	}
	s.children[cmd.Process.Pid] = id
	return cmd.Process.Release() // reap waits for it.
}

// LookPath searches the PATH of a container's environment, where exec.LookPath would search ours.
func LookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	var dirs string
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = value
		}
	}
	for _, dir := range filepath.SplitList(dirs) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return found, nil
		}
	}
	return "", exec.ErrNotFound
}

// finish ends the container's other processes with its first, and completes the account of how that ended.
func (s *shim) finish(exit *wire.Exit) {
	r := s.main
	s.main = nil
	if s.contained && os.Getpid() == 1 { // Only then are all that we can see the container's own.
		_ = syscall.Kill(-1, syscall.SIGKILL)
	}
	if exit.Code != 0 && oomKills() != r.oomKills {
		exit.Reason = "OOMKilled"
	}
	if s.contained || !strings.HasPrefix(s.process.MessagePath, "/dev/") {
		exit.Message = readMessage(s.process.MessagePath)
	}
	copied := make(chan struct{})
	go func() { r.copying.Wait(); close(copied) }()
	select {
	case <-copied:
	case <-time.After(time.Second): // A process that outlives it holds the pipe.
	}
	if r.mu.Lock(); exit.Message == "" && exit.Code != 0 {
		lines := slices.Collect(bytes.Lines(r.tail))
		exit.Message = string(bytes.Join(lines[max(len(lines)-maxTailLines, 0):], nil))
	}
	r.mu.Unlock()
}

// readMessage reads the end of a plain file. Anything else might never end.
func readMessage(path string) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	message, _ := io.ReadAll(io.NewSectionReader(file, max(info.Size()-maxMessageBytes, 0), maxMessageBytes))
	return string(message)
}

// oomKills is the line of the container's cgroup that counts them, in either version of cgroups.
func oomKills() string {
	for _, path := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		if text, err := os.ReadFile(path); err == nil {
			return string(regexp.MustCompile(`oom_kill \d+`).Find(text))
		}
	}
	return ""
}
