//! Turns a request's script into the actions of its reply.

use super::tally::{Tallies, Tracked};
use allcall_core::Bytes;
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::{GzDecoder, GzEncoder};
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Response, StatusCode, request::Parts};
use std::{collections::VecDeque, error::Error, io::Read, time::Duration};

type Fallible<T = ()> = Result<T, Box<dyn Error>>;

/// Lets what was written reach the client as a chunk of its own.
const PAUSE: Duration = Duration::from_millis(2);
/// A browser drops what it has not yet handed to the page when a connection breaks.
const BEFORE_A_CUT: Duration = Duration::from_millis(250);

pub(super) enum Action {
    Head(Response<()>),
    Data(Bytes),
    Trailers(HeaderMap),
    Sleep(Duration),
    Reset(u32),
    Cut,
    GoAway,
}

/// The actions of one reply, in order.
pub(super) struct Plan {
    actions: VecDeque<Action>,
    tracked: Option<Tracked>,
}

impl Plan {
    pub(super) fn of(request: &Parts, body: &[u8], tallies: &Tallies) -> Self {
        let mut planner = Planner::new(request, tallies);
        if let Err(error) = planner.read(body) {
            planner = Planner::new(request, tallies);
            *planner.head.status_mut() = StatusCode::IM_A_TEAPOT;
            planner.head.headers_mut().insert("grpc-status", 15.into());
            planner.head.headers_mut().extend(field(&format!("grpc-message: bad script: {error}")));
        }
        planner.send_head();
        planner.plan
    }

    pub(super) fn next(&mut self) -> Option<Action> {
        let action = self.actions.pop_front();
        if let (Some(Action::Data(_)), Some(tracked)) = (&action, &self.tracked) {
            tracked.count_chunk();
        }
        action
    }

    pub(super) fn is_done(&self) -> bool {
        self.actions.is_empty()
    }
}

struct Planner<'a> {
    request: &'a Parts,
    tallies: &'a Tallies,
    plan: Plan,
    head: Response<()>,
    head_sent: bool,
    web: bool,
    /// Whether the request is a unary call in Connect, whose messages have no frame.
    bare: bool,
    connect_stream: bool,
    hide: bool,
    drip: bool,
    base64: bool,
}

impl<'a> Planner<'a> {
    fn new(request: &'a Parts, tallies: &'a Tallies) -> Self {
        let asked = request.headers.get(header::CONTENT_TYPE);
        let web = asked.is_some_and(|name| name.as_bytes().starts_with(b"application/grpc-web"));
        let bare = asked.is_some_and(|name| name == "application/proto");
        let connect_stream = asked.is_some_and(|name| name == "application/connect+proto");
        let mut head = Response::new(());
        head.headers_mut().extend(asked.map(|name| (header::CONTENT_TYPE, name.clone())));
        let plan = Plan { actions: VecDeque::new(), tracked: None };
        Self {
            request,
            tallies,
            plan,
            head,
            head_sent: false,
            web,
            bare,
            connect_stream,
            hide: false,
            drip: false,
            base64: false,
        }
    }

    fn read(&mut self, body: &[u8]) -> Fallible {
        if self.request.method == Method::OPTIONS {
            let asked = self.request.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
            let headers = self.head.headers_mut();
            headers.extend(asked.map(|names| (header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone())));
            headers.insert(header::ACCESS_CONTROL_MAX_AGE, 600.into());
            return Ok(());
        }
        let (is_compressed, mut payload) = match body.split_first_chunk::<5>() {
            _ if self.bare => (self.request.headers.contains_key(header::CONTENT_ENCODING), body),
            Some((&[flags, a, b, c, d], payload)) if u32::from_be_bytes([a, b, c, d]) as usize == payload.len() => {
                (flags != 0, payload)
            }
            _ => return Err("the request is not one frame".into()),
        };
        let mut script = String::new();
        if is_compressed {
            GzDecoder::new(payload).read_to_string(&mut script)?;
        } else {
            payload.read_to_string(&mut script)?;
        }
        for line in script.lines().map(str::trim_start) {
            match line.strip_prefix("require ").map(field).transpose()? {
                Some((name, value)) if self.request.headers.get(&name) != Some(&value) => {
                    return self.header("grpc-status: 16");
                }
                Some(_) => {}
                None => self.step(line, &script)?,
            }
        }
        Ok(())
    }

    fn step(&mut self, line: &str, script: &str) -> Fallible {
        let (name, argument) = line.split_once(' ').unwrap_or((line, ""));
        match name {
            "" | "#" => {}
            "http" => *self.head.status_mut() = argument.parse()?,
            "header" => self.header(argument)?,
            "hide" => self.hide = true,
            "flush" => self.send_head(),
            "message" => self.message(0, argument.as_bytes()),
            "fill" => self.message(0, &vec![b'x'; argument.parse()?]),
            "gzip" => {
                let mut compressed = Vec::new();
                let plain = std::io::repeat(b'x').take(argument.parse()?);
                GzEncoder::new(plain, flate2::Compression::fast()).read_to_end(&mut compressed)?;
                self.message(1, &compressed);
            }
            "flood" => {
                let (count, size) = argument.split_once(' ').ok_or("flood needs two numbers")?;
                let message = frame(0, &vec![b'x'; size.parse()?]);
                (0..count.parse()?).for_each(|_: usize| self.data(message.clone()));
            }
            "echo" => self.message(0, script.as_bytes()),
            "echo-headers" => {
                let path = format!(":path: {}\n", self.request.uri.path());
                self.message(0, &[path.as_bytes(), &lines(&self.request.headers)].concat());
            }
            "raw" => self.data(unescape(argument)?.into()),
            "ok" if self.bare => self.send_head(),
            "ok" if self.connect_stream => self.data(frame(0x02, b"{}")),
            "ok" => self.trailers("grpc-status: 0")?,
            "end-frame" => self.data(frame(0x02, argument.as_bytes())),
            "trailers" => self.trailers(argument)?,
            "trailer-frame" => self.data(frame(0x80, &unescape(argument)?)),
            "drip" => self.drip = true,
            "base64" => self.base64 = true,
            "sleep" => self.plan.actions.push_back(Action::Sleep(Duration::from_millis(argument.parse()?))),
            "hang" => self.plan.actions.push_back(Action::Sleep(Duration::from_secs(3600))),
            "reset" => self.interrupt(Action::Reset(argument.parse()?)),
            "cut" => self.interrupt(Action::Cut),
            "goaway" => self.plan.actions.push_back(Action::GoAway),
            "track" => self.plan.tracked = Some(self.tallies.track(argument)),
            "count" => self.message(0, self.tallies.report(argument).as_bytes()),
            "first" | "later" => {
                let (count, step) = argument.split_once(' ').ok_or("a condition needs a number and a step")?;
                let position = self.plan.tracked.as_ref().ok_or("a condition needs `track`")?.position;
                if (position <= count.parse()?) == (name == "first") {
                    self.step(step, script)?;
                }
            }
            _ => return Err(format!("unknown step {name}").into()),
        }
        Ok(())
    }

    fn header(&mut self, text: &str) -> Fallible {
        let (name, value) = field(text)?;
        if name == header::CONTENT_TYPE {
            self.head.headers_mut().remove(&name);
        }
        if !value.is_empty() {
            self.head.headers_mut().append(name, value);
        }
        Ok(())
    }

    fn send_head(&mut self) {
        if std::mem::replace(&mut self.head_sent, true) {
            return;
        }
        let mut head = std::mem::take(&mut self.head);
        if let Some(origin) = self.request.headers.get(header::ORIGIN) {
            let headers = head.headers_mut();
            let names = headers.keys().map(HeaderName::as_str).collect::<Vec<_>>().join(", ");
            if !self.hide {
                headers
                    .extend(HeaderValue::try_from(names).map(|names| (header::ACCESS_CONTROL_EXPOSE_HEADERS, names)));
            }
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            headers.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        }
        self.plan.actions.push_back(Action::Head(head));
    }

    fn message(&mut self, flags: u8, payload: &[u8]) {
        match (self.bare, payload) {
            // An empty chunk would end the body.
            (true, []) => self.send_head(),
            (true, _) => self.data(Bytes::copy_from_slice(payload)),
            (false, _) => self.data(frame(flags, payload)),
        }
    }

    fn data(&mut self, bytes: Bytes) {
        self.send_head();
        let bytes = if self.base64 { STANDARD.encode(bytes).into() } else { bytes };
        if self.drip {
            let drops = (0..bytes.len()).flat_map(|at| [Action::Data(bytes.slice(at..=at)), Action::Sleep(PAUSE)]);
            self.plan.actions.extend(drops);
        } else {
            self.plan.actions.push_back(Action::Data(bytes));
        }
    }

    fn trailers(&mut self, text: &str) -> Fallible {
        let trailers = text.split(" | ").map(field).collect::<Fallible<HeaderMap>>()?;
        if self.web {
            self.data(frame(0x80, &lines(&trailers)));
        } else {
            self.send_head();
            self.plan.actions.push_back(Action::Trailers(trailers));
        }
        Ok(())
    }

    fn interrupt(&mut self, action: Action) {
        if self.head_sent {
            self.plan.actions.push_back(Action::Sleep(if self.web || self.bare || self.connect_stream {
                BEFORE_A_CUT
            } else {
                10 * PAUSE
            }));
        }
        self.plan.actions.push_back(action);
    }
}

fn field(text: &str) -> Fallible<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').ok_or("a field needs a colon")?;
    Ok((name.parse()?, HeaderValue::from_bytes(value.trim().as_bytes())?))
}

fn frame(flags: u8, payload: &[u8]) -> Bytes {
    [&[flags][..], &(payload.len() as u32).to_be_bytes(), payload].concat().into()
}

pub(super) fn lines(fields: &HeaderMap) -> Vec<u8> {
    fields.iter().flat_map(|(name, value)| [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat()).collect()
}

fn unescape(text: &str) -> Fallible<Vec<u8>> {
    let text = text.replace(r"\r", "\r").replace(r"\n", "\n");
    let mut parts = text.split(r"\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let (digits, rest) = part.split_at_checked(2).ok_or("an escape needs two digits")?;
        bytes.push(u8::from_str_radix(digits, 16)?);
        bytes.extend(rest.bytes());
    }
    Ok(bytes)
}
