//! A file that appears under its name whole or not at all.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// What the names of unfinished files start with, on file systems where they need one.
pub(super) const UNFINISHED: &str = ".unfinished-";

pub(crate) struct NewFile {
    file: File,
    /// `None` where the file system has nameless files, which vanish however the process ends. NFS has none.
    temporary: Option<TempPath>,
    destination: PathBuf,
    /// Writing past `ulimit -f` would kill the process.
    room: libc::rlim_t,
}

impl NewFile {
    pub fn create(destination: &Path) -> io::Result<Self> {
        let folder = destination.parent().ok_or(io::ErrorKind::InvalidInput)?;
        create_private_folder(folder)?;
        let nameless = File::options().read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE).open(folder);
        let (file, temporary) = match nameless {
            Ok(file) if descriptor_path(&file).exists() => (file, None),
            _ => {
                let (file, path) = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder)?.into_parts();
                (file, Some(path))
            }
        };
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer is to a live `rlimit`.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        Ok(Self { file, temporary, destination: destination.into(), room: limit.rlim_cur })
    }

    pub fn as_file(&self) -> &File {
        &self.file
    }

    pub fn publish(self) -> io::Result<()> {
        if let Some(temporary) = self.temporary {
            return Ok(temporary.persist(&self.destination)?);
        }
        let c_string = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let (from, to) = (c_string(&descriptor_path(&self.file))?, c_string(&self.destination)?);
        // A link cannot replace a file. A reader that comes in between finds nothing, which is as good as a miss.
        fs::remove_file(&self.destination).ok();
        // SAFETY: both pointers are to live NUL-terminated strings.
        let status = unsafe {
            libc::linkat(libc::AT_FDCWD, from.as_ptr(), libc::AT_FDCWD, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        };
        match (status, io::Error::last_os_error()) {
            // If it exists, another process has just published the same file.
            (-1, error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        }
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() as libc::rlim_t > self.room {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let written = self.file.write(bytes)?;
        self.room -= written as libc::rlim_t;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Debug data can be as confidential as source code.
pub(super) fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
