//! A Windows job object, which ends every process in it when its handle closes, even if we are killed.
#![allow(unsafe_code)]

use std::{
    os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle},
    ptr::null,
};

use tokio::process::Child;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
};

/// Puts `child`, and whatever it starts from now on, in a new job.
pub fn holding(child: &Child) -> Option<OwnedHandle> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    let (length, process) = (u32::try_from(size_of_val(&limits)).ok()?, child.raw_handle()?);
    // SAFETY: the new handle is ours alone, the child's is open, and `limits` is as long as we say.
    unsafe {
        let job = OwnedHandle::from_raw_handle(Some(CreateJobObjectW(null(), null())).filter(|job| !job.is_null())?);
        let (handle, limits) = (job.as_raw_handle(), (&raw const limits).cast());
        let limited = SetInformationJobObject(handle, JobObjectExtendedLimitInformation, limits, length) != 0;
        (limited && AssignProcessToJobObject(handle, process) != 0).then_some(job)
    }
}
