//! Parses the value of `--target`.

use std::{net::Ipv6Addr, str::FromStr};

use http::uri::Authority;

/// The accepted forms of `--target`, for `--help` and error messages.
pub const TARGET_FORMS: &str = "  \
  reference        the built-in reference broker
  google-emulator  Google's emulator, from the SDK of the gcloud on PATH
  exec:COMMAND     any broker, launched by this command on {port}
  HOST:PORT        a running endpoint, in plaintext
  https://HOST     a running endpoint, over TLS
  gcp[:REGION]     Google Cloud Pub/Sub, with Application Default Credentials";

const GCP_HOST: &str = "pubsub.googleapis.com";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TargetSpec {
    /// The target's name in results.
    pub name: String,
    /// The argument as given, without the `NAME=` prefix.
    pub text: String,
    pub kind: TargetKind,
}

/// Every address is `HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TargetKind {
    Launched(Program),
    Plaintext(String),
    Tls(String),
    Gcp(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Program {
    Reference,
    GoogleEmulator,
    /// A shell command that contains `{port}`.
    Exec(String),
}

impl TargetSpec {
    pub fn new_reference() -> Self {
        let name = String::from("reference");
        Self { text: name.clone(), name, kind: TargetKind::Launched(Program::Reference) }
    }

    /// Parses the value of `PUBSUB_EMULATOR_HOST`, which can only be a plaintext address.
    pub fn from_emulator_host(text: &str) -> Result<Self, String> {
        let text = text.trim().trim_start_matches("http://");
        // The variable is often set to an IPv6 address without its brackets.
        let text = match text.rsplit_once(':') {
            Some((ip, port)) if ip.parse::<Ipv6Addr>().is_ok() => format!("[{ip}]:{port}"),
            _ => text.into(),
        };
        let text = parse_address(&text, None)?;
        Ok(Self { name: text.clone(), kind: TargetKind::Plaintext(text.clone()), text })
    }

    pub fn is_launched(&self) -> bool {
        matches!(self.kind, TargetKind::Launched(_))
    }

    /// Whether the target is Google Cloud Pub/Sub, which is billable, as `gcp` or by its address.
    pub fn is_gcp(&self) -> bool {
        match &self.kind {
            TargetKind::Gcp(_) => true,
            TargetKind::Tls(address) => address.ends_with(".googleapis.com:443"),
            TargetKind::Launched(_) | TargetKind::Plaintext(_) => false,
        }
    }

    pub fn is_secure(&self) -> bool {
        matches!(self.kind, TargetKind::Tls(_) | TargetKind::Gcp(_))
    }

    pub fn detect_version(&self) -> Option<String> {
        let TargetKind::Launched(program) = &self.kind else { return None };
        program.detect_version()
    }

    /// Returns the `--target` value that parses to this target.
    pub fn to_argument(&self) -> String {
        if self.text.parse().as_ref() == Ok(self) {
            self.text.clone()
        } else {
            format!("{}={}", self.name, self.text)
        }
    }
}

impl FromStr for TargetSpec {
    type Err = String;

    fn from_str(argument: &str) -> Result<Self, String> {
        let argument = argument.trim();
        let (name, text) = match argument.split_once('=') {
            Some((name, text)) if !name.is_empty() && !name.contains(':') => (Some(name), text),
            _ => (None, argument),
        };
        let kind = parse_kind(text)?;
        let name = name.unwrap_or_else(|| match &kind {
            TargetKind::Launched(Program::Exec(command_line)) => extract_program_name(command_line),
            _ => text,
        });
        Ok(Self { name: name.into(), text: text.into(), kind })
    }
}

fn parse_kind(text: &str) -> Result<TargetKind, String> {
    Ok(match text.split_once(':') {
        None if text == "reference" => TargetKind::Launched(Program::Reference),
        None if text == "google-emulator" => TargetKind::Launched(Program::GoogleEmulator),
        None if text == "gcp" => TargetKind::Gcp(format!("{GCP_HOST}:443")),
        None => return Err(format!("a target is one of\n{TARGET_FORMS}")),
        Some(("exec", command_line)) if command_line.contains("{port}") => {
            TargetKind::Launched(Program::Exec(command_line.into()))
        }
        Some(("exec", _)) => {
            return Err("an exec: command must contain {port}, which is replaced with the port to listen on".into());
        }
        Some(("gcp", region)) if !region.is_empty() && !region.contains(['.', ':']) => {
            TargetKind::Gcp(parse_address(&format!("{region}-{GCP_HOST}"), Some(443))?)
        }
        Some(("gcp", endpoint)) => TargetKind::Gcp(parse_address(endpoint, Some(443))?),
        Some(("http", rest)) if rest.starts_with("//") => {
            TargetKind::Plaintext(parse_address(&rest[2..], Some(80))?)
        }
        Some(("https", rest)) if rest.starts_with("//") => {
            TargetKind::Tls(parse_address(&rest[2..], Some(443))?)
        }
        Some(_) => TargetKind::Plaintext(parse_address(text, None)?),
    })
}

fn parse_address(text: &str, default_port: Option<u16>) -> Result<String, String> {
    let text = text.trim_end_matches('/');
    if text.contains('@') {
        return Err("an address cannot contain credentials; use https:// with --token-env".into());
    }
    let authority = Authority::from_str(text).ok().filter(|authority| !authority.host().is_empty());
    let authority = authority.ok_or_else(|| {
        format!("an address is HOST:PORT, with no path; targets are\n{TARGET_FORMS}")
    })?;
    let port = if authority.host() == text { default_port } else { authority.port_u16() };
    match port {
        Some(port @ 1..) => Ok(format!("{}:{port}", authority.host().to_ascii_lowercase())),
        _ => Err("the port must be a number from 1 to 65535".into()),
    }
}

/// Returns the file name of the first word that is not a variable assignment.
fn extract_program_name(command_line: &str) -> &str {
    let program =
        command_line.split_whitespace().find(|word| !word.contains('=')).unwrap_or("exec");
    let mut parts = program.trim_matches(['\'', '"']).rsplit(['/', '\\']);
    parts.find(|part| !part.is_empty()).unwrap_or("exec")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_spec(text: &str) -> TargetSpec {
        text.parse().unwrap()
    }

    #[test]
    fn every_target_form_round_trips() {
        for (text, kind) in [
            ("reference", TargetKind::Launched(Program::Reference)),
            ("google-emulator", TargetKind::Launched(Program::GoogleEmulator)),
            ("exec:P={port} b", TargetKind::Launched(Program::Exec("P={port} b".into()))),
            ("localhost:8085", TargetKind::Plaintext("localhost:8085".into())),
            ("[::1]:8085", TargetKind::Plaintext("[::1]:8085".into())),
            ("http://broker/", TargetKind::Plaintext("broker:80".into())),
            ("https://Broker.example", TargetKind::Tls("broker.example:443".into())),
            ("gcp", TargetKind::Gcp("pubsub.googleapis.com:443".into())),
            ("gcp:us-east1", TargetKind::Gcp("us-east1-pubsub.googleapis.com:443".into())),
            ("gcp:psc.example:8443", TargetKind::Gcp("psc.example:8443".into())),
        ] {
            assert_eq!(parse_spec(text).kind, kind);
            assert_eq!(parse_spec(text).to_argument(), text);
            assert_eq!(parse_spec(&format!("new={text}")).to_argument(), format!("new={text}"));
        }
    }

    #[test]
    fn emulator_host_accepts_only_a_plaintext_address() {
        assert_eq!(TargetSpec::from_emulator_host("::1:8085"), Ok(parse_spec("[::1]:8085")));
        assert_eq!(
            TargetSpec::from_emulator_host(" http://localhost:8085/"),
            Ok(parse_spec("localhost:8085"))
        );
        for text in ["gcp", "reference", "exec:b {port}", "https://host:1"] {
            assert!(TargetSpec::from_emulator_host(text).is_err(), "{text}");
        }
    }

    #[test]
    fn exec_target_name_defaults_to_program_name() {
        assert_eq!(parse_spec("exec:LOG=1 ./bin/broker --port={port}").name, "broker");
        assert_eq!(parse_spec("old=exec:broker --port={port}").name, "old");
    }

    #[test]
    fn invalid_targets_are_rejected_with_the_cause() {
        for (text, cause) in [
            ("refrence", "a target is one of"),
            ("a=", "a target is one of"),
            ("exec:broker", "{port}"),
            ("localhost:99999", "65535"),
            ("localhost:0", "65535"),
            ("https://host:x", "65535"),
            (":8085", "HOST:PORT"),
            ("grpc://host:1", "HOST:PORT"),
            ("http://host:1/v1", "no path"),
            ("https://me:secret@host", "credentials"),
        ] {
            let error = text.parse::<TargetSpec>().unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn googleapis_address_is_recognized_as_gcp() {
        assert!(parse_spec("https://pubsub.googleapis.com").is_gcp());
        assert!(!parse_spec("https://broker.example").is_gcp());
    }
}
