//! Controls a headless Chromium over the DevTools protocol, so that input events are real.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Stdio},
};

use serde_json::{Value, json};

use crate::support::CliRunner;

/// With `--remote-debugging-pipe`, Chromium reads from descriptor 3 and writes to descriptor 4.
const LAUNCH_SCRIPT: &str = r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --user-data-dir=profile \
    --remote-debugging-pipe";

pub struct Browser {
    process: Child,
    output: BufReader<ChildStdout>,
    session_id: Option<Value>,
    last_command_id: u64,
    events: Vec<Value>,
}

impl Browser {
    pub fn launch_chromium(runner: &CliRunner) -> Self {
        let mut command = runner.build_external_command("sh");
        command.args(["-c", LAUNCH_SCRIPT, "sh"]).args(FLAGS.split(' '));
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND");
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Self { process, output, session_id: None, last_command_id: 0, events: Vec::new() };
        let tab = browser.send_command("Target.createTarget", json!({"url": "about:blank"}));
        let parameters = json!({"targetId": tab["targetId"], "flatten": true});
        let session = browser.send_command("Target.attachToTarget", parameters);
        browser.session_id = Some(session["sessionId"].clone());
        for method in ["Page.enable", "Runtime.enable", "Log.enable"] {
            browser.send_command(method, json!({}));
        }
        browser
    }

    pub fn send_command(&mut self, method: &str, parameters: Value) -> Value {
        self.last_command_id += 1;
        let mut command =
            json!({"id": self.last_command_id, "method": method, "params": parameters});
        if let Some(session_id) = &self.session_id {
            command["sessionId"] = session_id.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{command}\0").unwrap();
        loop {
            let message = self.read_message();
            if message["id"] == self.last_command_id {
                assert!(message["error"].is_null(), "{method} failed: {message}");
                return message["result"].clone();
            }
        }
    }

    fn read_message(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.output.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "chromium exited, or is not on PATH");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        if message["method"].is_string() {
            self.events.push(message.clone());
        }
        message
    }

    pub fn load_page(&mut self, path: &Path) {
        self.events.clear();
        self.send_command("Page.navigate", json!({"url": format!("file://{}", path.display())}));
        let is_loaded = "location.protocol == 'file:' && document.readyState == 'complete'";
        while !self.has_event("Page.loadEventFired") || self.evaluate_script(is_loaded) != true {
            self.events.retain(|event| event["method"] != "Page.loadEventFired");
            self.read_message();
        }
    }

    fn has_event(&self, method: &str) -> bool {
        self.events.iter().any(|event| event["method"] == method)
    }

    /// Lists the exceptions and the log entries, which include every request that the
    /// Content-Security-Policy blocked.
    pub fn list_errors(&self) -> Vec<String> {
        let methods = ["Runtime.exceptionThrown", "Log.entryAdded"];
        let is_error = |event: &&Value| methods.iter().any(|method| event["method"] == *method);
        self.events.iter().filter(is_error).map(Value::to_string).collect()
    }

    pub fn evaluate_script(&mut self, expression: &str) -> Value {
        let parameters = json!({"expression": expression, "returnByValue": true});
        let result = self.send_command("Runtime.evaluate", parameters);
        assert!(result["exceptionDetails"].is_null(), "{expression} failed: {result}");
        result["result"]["value"].clone()
    }

    /// Moves the mouse to the center of the first element that matches `selector`.
    pub fn hover_element(&mut self, selector: &str) {
        self.send_mouse_events(selector, &["mouseMoved"]);
    }

    pub fn click_element(&mut self, selector: &str) {
        self.send_mouse_events(selector, &["mouseMoved", "mousePressed", "mouseReleased"]);
    }

    fn send_mouse_events(&mut self, selector: &str, event_types: &[&str]) {
        let center = self.evaluate_script(&format!(
            "{{ const element = document.querySelector(`{selector}`);
                element.scrollIntoView({{block: 'center'}});
                const box = element.getBoundingClientRect();
                ({{x: box.x + box.width / 2, y: box.y + box.height / 2}}) }}"
        ));
        for event_type in event_types {
            let button = if *event_type == "mouseMoved" { "none" } else { "left" };
            let event = json!({
                "type": event_type, "x": center["x"], "y": center["y"], "button": button, "clickCount": 1
            });
            self.send_command("Input.dispatchMouseEvent", event);
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // `wait` closes the pipe, on which Chromium shuts down.
        _ = self.process.wait();
    }
}
