//! Plays scripts over HTTP/1.1, written by hand so that each chunk and each cut lands where it is told to.

use super::script::{self, Action, Plan};
use super::tally::Tallies;
use http::{Request, request::Parts};
use std::{error::Error, io};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub(super) async fn serve(mut socket: impl AsyncBufRead + AsyncWrite + Unpin, tallies: Tallies) -> io::Result<()> {
    loop {
        let (request, body) = read_request(&mut socket).await?;
        let mut plan = Plan::of(&request, &body, &tallies);
        let mut close = false;
        while let Some(action) = plan.next() {
            let mut bytes = match action {
                Action::Head(head) => {
                    let start =
                        format!("HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n", head.status().as_u16());
                    let end: &[u8] = if close { b"connection: close\r\n\r\n" } else { b"\r\n" };
                    [start.as_bytes(), &script::lines(head.headers()), end].concat()
                }
                Action::Data(data) => [format!("{:x}\r\n", data.len()).as_bytes(), &data, b"\r\n"].concat(),
                Action::Sleep(time) => tokio::select! {
                    () = tokio::time::sleep(time) => Vec::new(),
                    // Clients do not pipeline, so anything but silence means that this one has left.
                    _ = socket.fill_buf() => return Ok(()),
                },
                Action::GoAway => {
                    close = true;
                    continue;
                }
                Action::Trailers(_) | Action::Reset(_) | Action::Cut => return Ok(()),
            };
            if plan.is_done() {
                bytes.extend(b"0\r\n\r\n");
            }
            socket.write_all(&bytes).await?;
            socket.flush().await?;
        }
        if close {
            return socket.shutdown().await;
        }
    }
}

async fn read_request(socket: &mut (impl AsyncBufRead + Unpin)) -> io::Result<(Parts, Vec<u8>)> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if socket.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let (request, length) = parse_head(&head).map_err(io::Error::other)?;
    let mut body = vec![0; length];
    socket.read_exact(&mut body).await?;
    Ok((request, body))
}

fn parse_head(head: &[u8]) -> Result<(Parts, usize), Box<dyn Error + Send + Sync>> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(head)?;
    let start = Request::builder().method(parsed.method.unwrap_or_default()).uri(parsed.path.unwrap_or_default());
    let request =
        parsed.headers.iter().fold(start, |request, field| request.header(field.name, field.value)).body(())?;
    let length = match request.headers().get(http::header::CONTENT_LENGTH) {
        Some(length) => length.to_str()?.parse()?,
        None => 0,
    };
    Ok((request.into_parts().0, length))
}
