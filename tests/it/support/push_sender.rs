//! Sends HTTP/1.1 requests to the harness's push endpoint over a plain TCP socket.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

/// Write errors are ignored, because the server may reject a request before it has read the body.
pub fn send_post_request(url: &str, body: &[u8]) -> TcpStream {
    let url: http::Uri = url.parse().unwrap();
    let mut stream = TcpStream::connect(url.authority().unwrap().as_str()).unwrap();
    let head = format!(
        "POST {} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n",
        url.path(),
        body.len()
    );
    _ = stream.write_all(&[head.as_bytes(), body].concat());
    stream
}

/// Returns `None` if the connection closes without a response.
pub fn read_status_code(mut stream: TcpStream) -> Option<u16> {
    let mut prefix = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut prefix).ok()?;
    Some(str::from_utf8(&prefix).unwrap().strip_prefix("HTTP/1.1 ").unwrap().parse().unwrap())
}
