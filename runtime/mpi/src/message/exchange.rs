//! A send and a receive in one call.

use obelia_datatype::Buffer;

use super::{Mode, Parcel, finish_send};
use crate::{Comm, Completion, Partner, Request, Result, request::task};

impl Comm {
    /// Sends `data` and receives `into` other memory, without either waiting for the other.
    #[inline]
    pub fn exchange(
        &self,
        (data, to, send_tag): (&Buffer, Partner, i32),
        (into, from, receive_tag): (Buffer, Partner, Option<i32>),
    ) -> Result<Completion> {
        let (route, pattern) = (self.route(to, send_tag)?, self.pattern(from, receive_tag)?);
        let send = self.launch(route, data, Mode::Standard)?;
        let received: Completion = self.take(pattern, into);
        Ok(both(send.map_or(Ok(()), finish_send), received))
    }

    /// Starts an [exchange](Comm::exchange).
    pub fn start_exchange(
        &self,
        (data, to, send_tag): (&Buffer, Partner, i32),
        (into, from, receive_tag): (Buffer, Partner, Option<i32>),
    ) -> Result<Request> {
        let (route, pattern) = (self.route(to, send_tag)?, self.pattern(from, receive_tag)?);
        let send: Request = self.launch(route, data, Mode::Standard)?.into();
        let receive: Request = self.post(pattern, into);
        let work = async { both(send.finish().await.result, receive.finish().await) };
        Ok(task::spawn(self.runtime(), self.context(), work))
    }

    /// Starts an exchange in which the message received replaces the one sent.
    pub fn start_replace(
        &self,
        data: Buffer,
        (to, send_tag): (Partner, i32),
        (from, receive_tag): (Partner, Option<i32>),
    ) -> Result<Request> {
        let (route, pattern) = (self.route(to, send_tag)?, self.pattern(from, receive_tag)?);
        let copy: Option<Parcel> =
            route.map(|route| Parcel::copy(self.runtime(), route, &data)).transpose()?;
        let receive: Request = self.post(pattern, data);
        Ok(task::spawn(self.runtime(), self.context(), async move {
            let sent: Result<()> = match copy {
                Some(copy) => copy.left().await,
                None => Ok(()),
            };
            both(sent, receive.finish().await)
        }))
    }
}

fn both(sent: Result<()>, received: Completion) -> Completion {
    Completion { status: received.status, result: received.result.and(sent) }
}
