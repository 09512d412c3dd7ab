//! What the operating system says of this process's memory.

/// The bytes that the process has in RAM, or 0 if the system does not tell.
pub(super) fn resident_bytes() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}

/// Hands the heap's free pages back, so that they no longer count as resident. Other allocators than glibc's do
/// that by themselves.
pub(super) fn release_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "only the C library can reach its heap")]
    // SAFETY: `malloc_trim` takes no pointer, and locks the heap for itself.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The most that the process can have in RAM, if the system tells.
#[cfg(target_os = "linux")]
pub(super) fn capacity() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};

    let machine = rustix::system::sysinfo();
    let mut limits = vec![machine.totalram as u64 * u64::from(machine.mem_unit)];
    let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    limits.extend(cgroup_limit(&membership, "/sys/fs/cgroup".as_ref()));
    for resource in [Resource::As, Resource::Data] {
        // These count address space, of which stacks, arenas and growing lists reserve about as much as they use.
        limits.extend(getrlimit(resource).current.map(|bytes| bytes / 2));
    }
    limits.into_iter().min()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn capacity() -> Option<u64> {
    None
}

/// The least limit on the control group in `membership`, which is the text of `/proc/self/cgroup`, or on one above it.
///
/// A container may see its own group at the `mount`, under the host's path. The walk upward ends there too.
#[cfg(target_os = "linux")]
fn cgroup_limit(membership: &str, mount: &std::path::Path) -> Option<u64> {
    let mut limits = Vec::new();
    for line in membership.lines() {
        let (root, file, group) = match Vec::from_iter(line.splitn(3, ':'))[..] {
            [_, "", group] => (mount.to_owned(), "memory.max", group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes", group)
            }
            _ => continue,
        };
        for ancestor in std::path::Path::new(group.trim_start_matches('/')).ancestors() {
            // A group without a limit has the word `max`.
            let text = std::fs::read_to_string(root.join(ancestor).join(file)).unwrap_or_default();
            limits.extend(text.trim().parse::<u64>().ok());
        }
    }
    limits.into_iter().min()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_on_a_group_or_its_ancestors_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("system.slice/memory.max", "5000\n"),
            ("system.slice/a.service/memory.max", "max\n"),
            ("system.slice/b.service/memory.max", "3000\n"),
            ("memory/memory.limit_in_bytes", "7000\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let limit = |membership| cgroup_limit(membership, mount.path());
        assert_eq!(limit("0::/system.slice/a.service\n"), Some(5000));
        assert_eq!(limit("0::/system.slice/b.service\n"), Some(3000));
        assert_eq!(limit("5:cpu:/\n4:memory:/docker/abc\n0::/\n"), Some(7000));
        assert_eq!(limit("0::/user.slice\n"), None);
    }
}
