//! Stands between stdin and tower-lsp, which ends the session at the first frame that it cannot read.

use std::io;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tower_lsp::jsonrpc::{Error, ErrorCode, Id, Request, Response};

/// Takes the place of a bad frame, and is answered with the error that it carries.
/// The answer thus shares tower-lsp's queue for stdout, and cannot land inside another message.
pub const REFUSE: &str = "deflake/refuse";

const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 4096;

/// Forwards good frames until `exit` or the end of input. True if `shutdown` came before.
pub async fn pump(input: impl AsyncRead + Unpin, output: &mut (impl AsyncWrite + Unpin)) -> io::Result<bool> {
    let mut input = BufReader::new(input);
    let mut shut_down = false;
    while let Some(length) = content_length(&mut input).await? {
        let message = if length > MAX_MESSAGE_BYTES {
            tokio::io::copy(&mut (&mut input).take(length), &mut tokio::io::sink()).await?;
            let limit = MAX_MESSAGE_BYTES >> 20;
            refusal(
                Id::Null,
                ErrorCode::InvalidRequest,
                format!("the message is over the limit of {limit} MiB"),
            )
        } else {
            let mut body = Vec::new();
            (&mut input).take(length).read_to_end(&mut body).await?;
            checked(&body)
        };
        match message["method"].as_str() {
            Some("exit") => break,
            Some("shutdown") => shut_down = true,
            _ => {}
        }
        let body = message.to_string();
        output.write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).await?;
    }
    Ok(shut_down)
}

/// Reads through the next block of headers that has a length, skipping whatever comes before it.
async fn content_length(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<u64>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // After a frame whose length was too short, the next header starts in mid-line.
        if let Some((_, number)) = line.rsplit_once("content-length:") {
            length = number.trim().parse().ok();
        } else if line.trim().is_empty() && length.is_some() {
            return Ok(length);
        }
    }
}

fn checked(body: &[u8]) -> Value {
    let mut message: Value = match serde_json::from_str(&String::from_utf8_lossy(body)) {
        Ok(message) => message,
        Err(error) => {
            return refusal(Id::Null, ErrorCode::ParseError, format!("the message is not JSON: {error}"));
        }
    };
    if let Some(fields) = message.as_object_mut() {
        fields.retain(|name, value| name != "params" || !value.is_null());
        let is_request = message.get("method").is_some();
        if is_request && Request::deserialize(&message).is_ok() || Response::deserialize(&message).is_ok() {
            return message;
        }
    }
    let id = Id::deserialize(&message["id"]).unwrap_or(Id::Null);
    refusal(id, ErrorCode::InvalidRequest, "the message is not JSON-RPC 2.0".into())
}

fn refusal(id: Id, code: ErrorCode, message: String) -> Value {
    let error = Error { code, message: message.into(), data: None };
    json!({ "jsonrpc": "2.0", "id": id, "method": REFUSE, "params": error })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn frame(body: &[u8]) -> Vec<u8> {
        [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn a_good_frame_gets_through_after_any_noise(
            body in prop::collection::vec(any::<u8>(), 0..200),
            noise in prop::collection::vec(any::<u8>(), 0..200),
        ) {
            let good = frame(br#"{"id":1,"jsonrpc":"2.0","method":"shutdown"}"#);
            let input = [frame(&body), noise, good.clone()].concat();
            let mut output = Vec::new();
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            prop_assert!(runtime.block_on(pump(&input[..], &mut output)).unwrap());
            prop_assert!(output.ends_with(&good));
            prop_assert_eq!(String::from_utf8(output).unwrap().matches(REFUSE).count(), 1);
        }
    }
}
