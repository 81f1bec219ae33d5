//! What the supervisor outside and the first process inside tell one another, as JSON behind a length.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use callgate_core::policy::Limits;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Ending;

/// The most that the kernel passes in one message.
const DESCRIPTOR_LIMIT: usize = 253;

/// The first message to the inside.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub command: Vec<OsString>,
    pub cwd: PathBuf,
    pub home: PathBuf,
    pub writable: Vec<PathBuf>,
    pub copies: Vec<(PathBuf, String)>,
    pub ports: Vec<u16>,
    pub limits: Limits,
    /// A shell is there to continue the command if it stops.
    pub has_terminal: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Inward {
    Signal(i32),
    Continue,
    End,
}

#[derive(Serialize, Deserialize)]
pub enum Outward {
    /// Comes with the mount namespace, and the listeners for hooks, proxy and ports.
    Ready,
    Stopped,
    Ended(Ending),
}

pub struct Channel(pub UnixStream);

impl Channel {
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTOR_LIMIT))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !ancillary.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(io::Error::other("too many ports of this machine are allowed"));
        }
        sendmsg(&self.0, &[IoSlice::new(&(body.len() as u32).to_le_bytes())], &mut ancillary, SendFlags::NOSIGNAL)?;
        (&self.0).write_all(&body)
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let (mut length, mut space) =
            ([0; 4], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTOR_LIMIT))]);
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        if recvmsg(
            &self.0,
            &mut [IoSliceMut::new(&mut length)],
            &mut ancillary,
            RecvFlags::CMSG_CLOEXEC | RecvFlags::WAITALL,
        )?
        .bytes
            < 4
        {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let rights = ancillary.drain().filter_map(|message| {
            if let RecvAncillaryMessage::ScmRights(rights) = message { Some(rights) } else { None }
        });
        let (descriptors, mut body) = (rights.flatten().collect(), Vec::new());
        (&self.0).take(u32::from_le_bytes(length).into()).read_to_end(&mut body)?;
        Ok((serde_json::from_slice(&body)?, descriptors))
    }
}
