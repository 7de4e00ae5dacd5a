//! Runs `serve --log-requests`, and sends it plain HTTP requests.

use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
    time::Duration,
};

use serde_json::Value;

use super::{CliRunner, RunningCommand, wait_until};

const READ_TIMEOUT: Duration = Duration::from_secs(60);

pub struct EmulatorProcess {
    process: RunningCommand,
    pub address: String,
}

impl EmulatorProcess {
    pub fn spawn(runner: &CliRunner, args: &[&str]) -> Self {
        let args = [&["serve", "--listen", "127.0.0.1:0", "--log-requests"], args].concat();
        let process = runner.spawn_command(&mut runner.build_command(&args));
        let address = wait_until("`serve` to print its address", || {
            let output = process.read_output();
            Some(output.strip_prefix("listening on ")?.split_once('\n')?.0.to_owned())
        });
        Self { process, address }
    }

    /// Waits until the request log contains `text`.
    pub fn wait_for_log(&self, text: &str) {
        wait_until(text, || self.process.read_output().contains(text).then_some(()));
    }

    /// Directs Google's client libraries here, and disables their search for a metadata server.
    pub fn configure_client(&self, command: &mut Command) {
        command.env("PUBSUB_EMULATOR_HOST", &self.address).env("GOOGLE_CLOUD_PROJECT", "interop");
        command.env("NO_GCE_CHECK", "true").env("METADATA_SERVER_DETECTION", "none");
    }

    /// `request_line` is a method and a path. Returns the status, and the body if it is JSON.
    pub fn send_request(&self, request_line: &str, headers: &[&str], body: &[u8]) -> (u16, Value) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(READ_TIMEOUT)).unwrap();
        let request_line = format!("{request_line} HTTP/1.1");
        let length = format!("content-length: {}", body.len());
        let head = [&[&request_line, "host: test", "connection: close", &length], headers].concat();
        stream.write_all(&[head.join("\r\n").as_bytes(), b"\r\n\r\n", body].concat()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let status = response.split(' ').nth(1).unwrap().parse().unwrap();
        let (_, body) = response.split_once("\r\n\r\n").unwrap();
        (status, serde_json::from_str(body).unwrap_or_default())
    }
}
