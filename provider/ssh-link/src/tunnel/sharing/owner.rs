//! Pipes that only the current user can open. Windows offers this only through its C interface.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    io,
    os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle},
    ptr::null_mut,
};

use tokio::net::windows::named_pipe::{NamedPipeServer, ServerOptions};
use windows_sys::Win32::{
    Foundation::LocalFree,
    Security::{
        Authorization::{
            ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
            SDDL_REVISION_1, SE_KERNEL_OBJECT,
        },
        GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
    },
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

/// Room for a `TOKEN_USER` and the longest SID.
const TOKEN_BYTES: u32 = 256;

/// The current user's SID, as text.
#[derive(Clone)]
pub struct Owner(String);

/// Memory that Windows allocated for us.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: the pointer is null or came from a call that tells us to free it this way.
        unsafe { LocalFree(self.0) };
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Owner {
    pub fn current() -> io::Result<Self> {
        let (mut token, mut buffer, mut length) = (null_mut(), [0u64; TOKEN_BYTES as usize / 8], 0);
        // SAFETY: each pointer is to a live local, and the buffer is aligned and as long as we say.
        unsafe {
            check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token))?;
            let token = OwnedHandle::from_raw_handle(token);
            let data = buffer.as_mut_ptr();
            check(GetTokenInformation(token.as_raw_handle(), TokenUser, data.cast(), TOKEN_BYTES, &raw mut length))?;
            sid_text((*data.cast::<TOKEN_USER>()).User.Sid).map(Self)
        }
    }

    pub fn create_pipe(&self, options: &ServerOptions, path: &str) -> io::Result<NamedPipeServer> {
        let rules: Vec<u16> = format!("O:{0}D:P(A;;GA;;;{0})\0", self.0).encode_utf16().collect();
        let mut descriptor = Local(null_mut());
        // SAFETY: `rules` ends in a zero, and the descriptor outlives the call that reads it.
        unsafe {
            check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
                rules.as_ptr(),
                SDDL_REVISION_1,
                &raw mut descriptor.0,
                null_mut(),
            ))?;
            let mut attributes = SECURITY_ATTRIBUTES {
                nLength: u32::try_from(size_of::<SECURITY_ATTRIBUTES>()).unwrap_or_default(),
                lpSecurityDescriptor: descriptor.0,
                bInheritHandle: 0,
            };
            options.create_with_security_attributes_raw(path, (&raw mut attributes).cast())
        }
    }

    /// A pipe keeps the owner of its first instance.
    pub fn owns(&self, pipe: &impl AsRawHandle) -> io::Result<bool> {
        let (mut sid, mut descriptor) = (null_mut(), Local(null_mut()));
        // SAFETY: the handle is open, and `sid` points into the descriptor, which outlives its use.
        unsafe {
            let (handle, what) = (pipe.as_raw_handle(), OWNER_SECURITY_INFORMATION);
            match GetSecurityInfo(
                handle,
                SE_KERNEL_OBJECT,
                what,
                &raw mut sid,
                null_mut(),
                null_mut(),
                null_mut(),
                &raw mut descriptor.0,
            ) {
                0 => Ok(!sid.is_null() && sid_text(sid)? == self.0),
                code => Err(io::Error::from_raw_os_error(code.cast_signed())),
            }
        }
    }
}

/// # Safety
///
/// `sid` must point to a valid SID.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: on success `text` is a zero-terminated string, which `Local` frees after it has been copied.
    unsafe {
        check(ConvertSidToStringSidW(sid, &raw mut text))?;
        let _allocation = Local(text.cast());
        let mut length = 0;
        while *text.add(length) != 0 {
            length += 1;
        }
        Ok(String::from_utf16_lossy(std::slice::from_raw_parts(text, length)))
    }
}
