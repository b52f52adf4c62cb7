//! Opens links: each end makes a mailbox for the other, and describes it in a datagram.
#![allow(unsafe_code)]

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{
    Connection, Gni,
    datagrams::News,
    nic::{Datagram, Mailbox, Station},
};
use crate::{Event, Name, Secret, TransportError, slots::Slots};

/// Registrations are scarce, so mailboxes share them.
const MAILBOXES_PER_BLOCK: usize = 32;

/// What a datagram says. A proof of the callee's secret follows it.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Offer {
    from: Name,
    to: Name,
    /// What the events of messages to this mailbox must carry: our index for the link.
    event_data: u32,
    mailbox: Mailbox,
}

impl Gni {
    /// Finds the connection to a peer, or makes one and starts to tell the peer of our mailbox.
    pub(super) fn open_link(
        &mut self,
        peer: Name,
        station: Station,
        secret: Secret,
    ) -> Result<usize, TransportError> {
        if let Some(&index) = self.indices.get(&peer) {
            return Ok(index);
        }
        let (index, mailbox) = (self.connections.len(), self.next_mailbox()?);
        let nic = self.cache.registrar_mut().as_mut();
        let endpoint = nic.create_endpoint(Some(station))?;
        let offer = Offer { from: self.local.name, to: peer, event_data: index as u32, mailbox };
        let mut datagram: Datagram = [0; _];
        let signed = [offer.as_bytes(), &secret.prove(offer.as_bytes())].concat();
        datagram[..signed.len()].copy_from_slice(&signed);
        self.exchange.tell(nic, endpoint, datagram)?;
        self.indices.insert(peer, index);
        self.connections.push(Connection::new(peer, secret, endpoint, mailbox));
        Ok(index)
    }

    fn next_mailbox(&mut self) -> Result<Mailbox, TransportError> {
        let (block, place) =
            (self.connections.len() / MAILBOXES_PER_BLOCK, self.connections.len() % MAILBOXES_PER_BLOCK);
        let (nic, mut mailbox) =
            (self.cache.registrar_mut().as_mut(), Mailbox::new(super::CREDITS, super::MAX_MESSAGE as u32));
        mailbox.size = nic.mailbox_size(&mailbox)?;
        if block == self.mailbox_blocks.len() {
            let slots = Slots::new(MAILBOXES_PER_BLOCK, mailbox.size as usize);
            // SAFETY: the memory is for the NIC alone, and outlives it.
            let memory = unsafe { nic.register(slots.pages(), true, true) }?;
            self.mailbox_blocks.push((slots, memory));
        }
        let (slots, memory) = &self.mailbox_blocks[block];
        (mailbox.buffer, mailbox.memory) = (slots.pages().start as u64, *memory);
        mailbox.offset = (place * slots.slot_bytes()) as u32;
        Ok(mailbox)
    }

    pub(super) fn hear(&mut self, news: News, sink: &mut dyn FnMut(Event<'_>)) {
        match news {
            News::Swap { from, datagram } => _ = self.accept(from, &datagram, sink),
            News::Undeliverable(endpoint) => {
                if let Some(index) =
                    self.connections.iter().position(|connection| connection.endpoint == endpoint)
                {
                    self.fail(index, TransportError::Broken("its NIC takes no datagram from us".into()));
                }
            }
        }
    }

    /// Acts on a peer's offer, unless it is a wildcard's zeros, a repetition or a stranger's.
    fn accept(
        &mut self,
        station: Station,
        datagram: &Datagram,
        sink: &mut dyn FnMut(Event<'_>),
    ) -> Option<()> {
        let (offer, rest) =
            Offer::read_from_prefix(datagram).ok().filter(|(offer, _)| { offer.to } == self.local.name)?;
        let (peer, proof) = (offer.from, rest.first_chunk()?);
        let of_our_call = self.indices.get(&peer).map(|&index| self.connections[index].secret);
        [self.local.secret]
            .iter()
            .chain(&of_our_call)
            .find(|secret| secret.accepts(offer.as_bytes(), proof))?;
        // If we cannot answer, the caller's patience runs out.
        let index = self.open_link(peer, station, self.local.secret).ok()?;
        let connection = Some(&mut self.connections[index]).filter(|it| !it.is_open && !it.has_ended)?;
        let (theirs, nic) = (offer.mailbox, self.cache.registrar_mut());
        match nic.init_messages(connection.endpoint, &connection.mailbox, &theirs, offer.event_data) {
            Ok(()) => (connection.is_open, connection.silence) = (true, 0),
            Err(code) => self.fail(index, code.into()),
        }
        // Messages may have come first, and their events have been passed over.
        self.drain(index, sink);
        Some(())
    }
}
