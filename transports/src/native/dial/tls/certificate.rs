//! The fields of an X.509 certificate (RFC 5280, 4.1) that messages show and the verifier needs.

use super::asn1::{self, Item, OCTET_STRING, SEQUENCE};
use pkcs8::der::asn1::{GeneralizedTime, UtcTime};
use pkcs8::der::{DateTime, Decode};
use std::net::IpAddr;

const VERSION: u8 = 0xa0;
const VERSION_3: &[u8] = &[VERSION, 3, 2, 1, 2];
const EXTENSIONS: u8 = 0xa3;
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;

// Object identifiers, as they are encoded.
const COMMON_NAME: &[u8] = &[6, 3, 0x55, 4, 3];
const ORGANISATION: &[u8] = &[6, 3, 0x55, 4, 10];
const ALTERNATIVE_NAMES: &[u8] = &[6, 3, 0x55, 29, 17];
const BASIC_CONSTRAINTS: &[u8] = &[6, 3, 0x55, 29, 19];
const POLICIES: &[u8] = &[6, 3, 0x55, 29, 32];
const RSA: &[u8] = &[6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 1];

/// The most names that a message lists.
const MOST_NAMES: usize = 8;

pub(super) struct Certificate<'a> {
    /// The part that the authority signed.
    pub(super) signed: &'a [u8],
    /// The signature's algorithm and value.
    signature: [&'a [u8]; 2],
    /// The serial number, signature algorithm, issuer, validity, subject and public key.
    fields: [Item<'a>; 6],
    extensions: Vec<Item<'a>>,
}

impl<'a> Certificate<'a> {
    pub(super) fn read(der: &'a [u8]) -> Option<Self> {
        let [signed, algorithm, signature] = Item::first(der)?.children()?[..] else { return None };
        let all = signed.children()?;
        let (fields, rest) = all[usize::from(all.first()?.tag == VERSION)..].split_first_chunk()?;
        let extensions = match rest.iter().find(|item| item.tag == EXTENSIONS) {
            Some(list) => list.inner()?.children()?,
            None => Vec::new(),
        };
        Some(Self { signed: signed.whole, signature: [algorithm.whole, signature.whole], fields: *fields, extensions })
    }

    /// The encoded `SubjectPublicKeyInfo`.
    pub(super) fn public_key(&self) -> &'a [u8] {
        self.fields[5].whole
    }

    /// The size of its key, if that is RSA.
    pub(super) fn rsa_bits(&self) -> Option<usize> {
        let [algorithm, key] = self.fields[5].children()?[..] else { return None };
        if !algorithm.content.starts_with(RSA) {
            return None;
        }
        let modulus = Item::first(key.content.get(1..)?)?.inner()?.content;
        let start = modulus.iter().position(|&byte| byte != 0)?;
        Some((modulus.len() - start) * 8 - modulus[start].leading_zeros() as usize)
    }

    pub(super) fn subject(&self) -> String {
        short_name(self.fields[4])
    }

    pub(super) fn issuer(&self) -> String {
        short_name(self.fields[2])
    }

    pub(super) fn expiry(&self) -> Option<DateTime> {
        let time = self.fields[3].children()?.get(1)?.whole;
        let long_form = || Some(GeneralizedTime::from_der(time).ok()?.to_date_time());
        UtcTime::from_der(time).ok().map(|time| time.to_date_time()).or_else(long_form)
    }

    /// The DNS names and IP addresses that it is for.
    pub(super) fn hosts(&self) -> Vec<String> {
        let host = |&(tag, name): &(u8, &[u8])| match (tag, name.len()) {
            (DNS_NAME, _) => Some(String::from_utf8_lossy(name).into_owned()),
            (IP_ADDRESS, 4) => Some(IpAddr::from(<[u8; 4]>::try_from(name).ok()?).to_string()),
            (IP_ADDRESS, _) => Some(IpAddr::from(<[u8; 16]>::try_from(name).ok()?).to_string()),
            _ => None,
        };
        self.names().unwrap_or_default().iter().filter_map(host).collect()
    }

    /// [`hosts`](Self::hosts), for a message.
    pub(super) fn listed_hosts(&self) -> String {
        let hosts = self.hosts();
        match hosts.len() {
            0 => "no host".to_owned(),
            1..=MOST_NAMES => hosts.join(", "),
            count => format!("{} and {} more", hosts[..MOST_NAMES].join(", "), count - MOST_NAMES),
        }
    }

    /// Its alternative names, with their tags. As in gRPC's C core, the common name serves if it has none.
    fn names(&self) -> Option<Vec<(u8, &'a [u8])>> {
        let mut lists = self.extensions.iter().filter(|extension| extension.content.starts_with(ALTERNATIVE_NAMES));
        match (lists.next(), lists.next()) {
            (None, _) => {
                Some(attributes(self.fields[4], COMMON_NAME).into_iter().map(|name| (DNS_NAME, name)).collect())
            }
            (Some(list), None) => {
                let names = list.children()?.last()?.inner()?.children()?;
                Some(names.iter().map(|name| (name.tag, name.content)).collect())
            }
            (Some(_), Some(_)) => None,
        }
    }

    /// The same certificate in the form that webpki demands of a server's, and the part of it that would be signed.
    ///
    /// Go or gRPC's C core take what webpki does not: version 1, the mark of an authority, critical policies, a common
    /// name alone, and an IP address written as a DNS name. Everything else is kept, for webpki to judge.
    pub(super) fn normalised(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let mut names = Vec::new();
        for (tag, name) in self.names()? {
            let ip = str::from_utf8(name).ok().and_then(|text| text.parse().ok()).filter(|_| tag == DNS_NAME);
            names.extend(match ip {
                Some(IpAddr::V4(ip)) => asn1::encode(IP_ADDRESS, &ip.octets())?,
                Some(IpAddr::V6(ip)) => asn1::encode(IP_ADDRESS, &ip.octets())?,
                None => asn1::encode(tag, name)?,
            });
        }
        let names = asn1::encode(OCTET_STRING, &asn1::encode(SEQUENCE, &names)?)?;
        let mut extensions = asn1::encode(SEQUENCE, &[ALTERNATIVE_NAMES, &names].concat())?;
        for extension in &self.extensions {
            if ![ALTERNATIVE_NAMES, BASIC_CONSTRAINTS, POLICIES].iter().any(|id| extension.content.starts_with(id)) {
                extensions.extend(extension.whole);
            }
        }
        let extensions = asn1::encode(EXTENSIONS, &asn1::encode(SEQUENCE, &extensions)?)?;
        let fields = self.fields.map(|field| field.whole).concat();
        let signed = asn1::encode(SEQUENCE, &[VERSION_3, &fields, &extensions].concat())?;
        let whole = asn1::encode(SEQUENCE, &[&signed, self.signature[0], self.signature[1]].concat())?;
        Some((whole, signed))
    }
}

/// The values of one attribute in a subject's or an issuer's name.
fn attributes<'a>(name: Item<'a>, id: &[u8]) -> Vec<&'a [u8]> {
    let pairs = name.children().unwrap_or_default().into_iter().filter_map(Item::children).flatten();
    pairs.filter_map(|pair| Some(Item::first(pair.content.strip_prefix(id)?)?.content)).collect()
}

fn short_name(name: Item<'_>) -> String {
    let values = [("CN", COMMON_NAME), ("O", ORGANISATION)]
        .into_iter()
        .filter_map(|(label, id)| Some(format!("{label}={}", String::from_utf8_lossy(attributes(name, id).first()?))));
    values.collect::<Vec<_>>().join(", ")
}
