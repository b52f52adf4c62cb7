//! The business card: all that one process needs in order to call another.

use obelia_transport::{Contact, Name, Secret};
use zerocopy::{FromBytes, IntoBytes};

use crate::{Kind, NetworkError};

/// Changes whenever a card, an address or anything on a link changes its form.
const VERSION: u8 = 1;

pub struct Card<'a> {
    pub name: Name,
    pub secret: Secret,
    pub addresses: Vec<(Kind, &'a [u8])>,
}

impl<'a> Card<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [&[VERSION], self.name.as_bytes(), self.secret.as_bytes()].concat();
        for &(kind, address) in &self.addresses {
            bytes.push(kind as u8);
            bytes.extend(u16::try_from(address.len()).expect("an address is short").to_le_bytes());
            bytes.extend(address);
        }
        bytes
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self, NetworkError> {
        Self::parse(bytes).ok_or(NetworkError::BadCard)
    }

    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (name, rest) = Name::read_from_prefix(bytes.strip_prefix(&[VERSION])?).ok()?;
        let (secret, mut rest) = Secret::read_from_prefix(rest).ok()?;
        let mut addresses = Vec::new();
        while !rest.is_empty() {
            let (&[code, low, high], after) = rest.split_first_chunk()?;
            let (address, after) = after.split_at_checked(u16::from_le_bytes([low, high]).into())?;
            addresses.push((Kind::ALL.into_iter().find(|&kind| kind as u8 == code)?, address));
            rest = after;
        }
        Some(Self { name, secret, addresses })
    }

    /// How to call its owner over one transport, if it has that.
    pub fn contact(&self, kind: Kind) -> Option<Contact<'a>> {
        let &(_, address) = self.addresses.iter().find(|(offered, _)| *offered == kind)?;
        Some(Contact { name: self.name, secret: self.secret, address })
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_card_survives_its_encoding_and_damage_never_panics(
            address in vec(any::<u8>(), 0..300), at in 0..400_usize, byte: u8,
        ) {
            let (name, secret) = (Name { job: 7, rank: 3 }, Secret::random().unwrap());
            let mut bytes = Card { name, secret, addresses: vec![(Kind::Tcp, &address)] }.encode();
            let card = Card::decode(&bytes).unwrap();
            prop_assert_eq!((card.name, card.contact(Kind::Tcp).unwrap().address), (name, &address[..]));
            prop_assert!(card.contact(Kind::Verbs).is_none());
            prop_assert!(Card::decode(&bytes[..bytes.len() - 1]).is_err());

            let at = at % bytes.len();
            bytes[at] = byte;
            if let Ok(card) = Card::decode(&bytes) {
                prop_assert_eq!(card.encode(), &bytes[..]);
            }
        }
    }
}
