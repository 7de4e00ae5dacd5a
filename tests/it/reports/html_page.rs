//! `report.html` in a real browser.

use serde_json::json;

use super::{browser::Browser, render_stored_result, write_result};
use crate::support::CliRunner;

const BACKLOG_FIGURE: &str = "figure[aria-label=Backlog]";
const MARKUP_NAME: &str = "<img src=x onerror=alert(1)>";

/// Renders `FORMAT_1` with a constant backlog of 123 for `shipping`, and of 456 for `MARKUP_NAME`.
fn render_two_subscriptions() -> CliRunner {
    let runner = CliRunner::new();
    write_result(&runner, "stored", |results| {
        let subscriptions = &mut results["runs"][0]["subscriptions"];
        let template = subscriptions["shipping"].clone();
        *subscriptions = json!({});
        for (name, backlog) in [("shipping", 123), (MARKUP_NAME, 456)] {
            subscriptions[name] = template.clone();
            for point in subscriptions[name]["timeline"].as_array_mut().unwrap() {
                point["backlog"] = backlog.into();
            }
        }
    });
    runner.run_binary(&["report", "stored"]).assert_exit_code(1);
    runner
}

fn read_tooltip(browser: &mut Browser) -> String {
    browser.hover_element(&format!("{BACKLOG_FIGURE} .plot-area"));
    let text = browser.evaluate_script("document.querySelector('.tooltip')?.textContent ?? ''");
    text.as_str().unwrap().to_owned()
}

fn count_visible_series(browser: &mut Browser) -> u64 {
    let script = format!(
        "[...document.querySelectorAll('{BACKLOG_FIGURE} .series polyline')]
            .filter(line => line.checkVisibility({{visibilityProperty: true}})).length"
    );
    browser.evaluate_script(&script).as_u64().unwrap()
}

#[test]
#[ignore = "needs chromium on PATH"]
fn html_report_loads_in_chromium_without_errors_or_requests() {
    let (runner, _) = render_stored_result();
    let mut browser = Browser::launch_chromium(&runner);
    browser.load_page(&runner.resolve_path("stored/report.html"));
    assert_eq!(browser.evaluate_script("document.querySelectorAll('figure').length > 4"), true);
    assert_eq!(browser.list_errors(), [""; 0]);

    browser.load_page(&runner.resolve_path("stored/plots/latency.svg"));
    assert_eq!(
        browser.evaluate_script(
            "document.querySelector('svg') && !document.querySelector('parsererror')"
        ),
        true
    );

    for markup in ["<img src=absent.png>", "<script>document.title = ''</script>"] {
        runner.write_file("modified.html", runner.read_file("stored/report.html") + markup);
        browser.load_page(&runner.resolve_path("modified.html"));
        assert_eq!(browser.list_errors().len(), 1, "{markup} was not blocked");
    }
}

#[test]
#[ignore = "needs chromium on PATH"]
fn hover_shows_values_and_legend_click_toggles_series() {
    let runner = render_two_subscriptions();
    let mut browser = Browser::launch_chromium(&runner);
    browser.load_page(&runner.resolve_path("stored/report.html"));
    let tooltip = read_tooltip(&mut browser);
    assert!(tooltip.ends_with(&format!(" s●{MARKUP_NAME}456●shipping123")), "{tooltip}");
    assert_eq!(browser.evaluate_script("document.images.length"), 0);

    let legend_item = format!("{BACKLOG_FIGURE} .legend-item");
    browser.click_element(&legend_item);
    assert_eq!(count_visible_series(&mut browser), 1);
    let tooltip = read_tooltip(&mut browser);
    assert!(tooltip.ends_with("456") && !tooltip.contains("shipping"), "{tooltip}");

    browser.click_element(&legend_item);
    assert_eq!(count_visible_series(&mut browser), 2);
    assert_eq!(browser.list_errors(), [""; 0]);
}

#[test]
#[ignore = "needs chromium on PATH"]
fn plots_are_visible_without_scripts() {
    let runner = render_two_subscriptions();
    let mut browser = Browser::launch_chromium(&runner);
    browser.send_command("Emulation.setScriptExecutionDisabled", json!({"value": true}));
    browser.load_page(&runner.resolve_path("stored/report.html"));
    assert_eq!(count_visible_series(&mut browser), 2);
    assert_eq!(read_tooltip(&mut browser), "");
}

#[test]
#[ignore = "needs chromium on PATH"]
fn plot_labels_do_not_overlap_and_page_fits_a_phone() {
    const FIND_OVERLAPS: &str = "[...document.querySelectorAll('svg')].flatMap(svg => {
        const frame = svg.getBoundingClientRect();
        const labels = [...svg.querySelectorAll('text')];
        const boxes = labels.map(label => label.getBoundingClientRect());
        const overlaps = (a, b) => a != b && a.left < b.right && b.left < a.right
            && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
        const collides = box => box.right > frame.right || boxes.some(other => overlaps(box, other));
        return labels.filter((_, index) => collides(boxes[index])).map(label => label.textContent);
    })";
    let runner = CliRunner::new();
    write_result(&runner, "stored", |results| {
        let subscriptions = &mut results["runs"][0]["subscriptions"];
        for name in ["W".repeat(14), "m".repeat(200), "注文".repeat(6), "i".to_owned()] {
            subscriptions[name] = subscriptions["shipping"].clone();
        }
    });
    runner.run_binary(&["report", "stored"]).assert_exit_code(1);
    let mut browser = Browser::launch_chromium(&runner);
    let phone = json!({"width": 390, "height": 844, "deviceScaleFactor": 2, "mobile": false});
    browser.send_command("Emulation.setDeviceMetricsOverride", phone);
    browser.load_page(&runner.resolve_path("stored/report.html"));
    assert_eq!(browser.evaluate_script(FIND_OVERLAPS), json!([]));
    assert_eq!(browser.evaluate_script("document.documentElement.scrollWidth <= innerWidth"), true);
}
