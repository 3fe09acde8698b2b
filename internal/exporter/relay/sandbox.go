//go:build linux

package relay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// GiveUpNetwork makes the kernel refuse this process any new socket, and the start of any other program. It cannot be
// undone.
func GiveUpNetwork() error {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	const (
		// These are offsets in struct seccomp_data.
		numberOffset, archOffset = 0, 4
		// x32 marks the calls of amd64's second ABI, which have other numbers.
		x32 = 0x40000000

		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	)
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	// Jt and Jf are how many instructions to skip if the test is true or false.
	filter := []unix.SockFilter{
		{Code: load, K: archOffset}, {Code: ifEqual, K: arch, Jt: 1}, refuse,
		{Code: load, K: numberOffset}, {Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: x32, Jf: 1}, refuse,
	}
	// io_uring can make sockets too.
	calls := []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR, unix.SYS_IO_URING_SETUP, unix.SYS_EXECVE, unix.SYS_EXECVEAT, unix.SYS_PTRACE}
	for _, call := range calls {
		filter = append(filter, unix.SockFilter{Code: ifEqual, K: call, Jf: 1}, refuse)
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})

	if err := giveUpNewPrivileges(); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// GiveUpOtherFiles makes the kernel refuse this process any file outside the directories in the options, and any write
// outside the volume. It cannot be undone. A read-only mount would not prevent all writes, because what is mounted below
// it stays writable.
func GiveUpOtherFiles(o Options) error {
	const (
		read  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
		write = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
			unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REFER | unix.LANDLOCK_ACCESS_FS_TRUNCATE
		// all is every right up to truncation, which came with Linux 6.2.
		all = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1
	)
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: all}
	switch {
	case errno != 0:
		return os.NewSyscallError("landlock", errno)
	case version < 2:
		return errors.New("before Linux 5.19, Landlock would refuse the rename of a copy")
	case version == 2:
		attributes.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)),
		unsafe.Sizeof(attributes.Handled_access_fs), 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_create_ruleset", errno)
	}
	defer unix.Close(int(ruleset))

	problems := []error{allow(ruleset, o.Out, (read|write)&attributes.Handled_access_fs)}
	dirs := []string{o.KubeletDir, o.DevicePluginsDir, o.ConfigDir, o.ProcDir}
	if o.ConfigFile != "" {
		// A rule for the file itself would not outlast its replacement.
		dirs = append(dirs, filepath.Dir(o.ConfigFile))
	}
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		if err := allow(ruleset, filepath.Join(o.Root, dir), read); !errors.Is(err, unix.ENOENT) {
			problems = append(problems, err)
		}
	}
	if err := errors.Join(append(problems, giveUpNewPrivileges())...); err != nil {
		return err
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

func allow(ruleset uintptr, dir string, rights uint64) error {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", dir, err)
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_add_rule", errno)
	}
	return nil
}

// giveUpNewPrivileges sets no_new_privs, which the kernel requires before a process may restrict itself.
func giveUpNewPrivileges() error {
	if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0); errno != 0 {
		return os.NewSyscallError("prctl", errno)
	}
	return nil
}
