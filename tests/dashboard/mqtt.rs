//! A job that reads from Mosquitto.

use std::net::TcpStream;
use std::process::Command;

use crate::support::{Browser, Folder, Running, free_hosts, program, wait_until};

#[test]
fn readings_from_a_broker_are_drawn_and_its_outage_is_shown() {
    let Some((mosquitto, publisher)) = program("mosquitto").zip(program("mosquitto_pub")) else { return };
    let Some(browser) = Browser::start() else { return };
    let host = free_hosts(1);
    let (address, port) = host.split_once(':').unwrap();
    let folder = Folder::new().with("conf", format!("listener {port} {address}\nallow_anonymous true\n"));
    let start_broker = || {
        let mut command = Command::new(&mosquitto);
        command.arg("-c").arg(folder.path("conf"));
        let broker = Running::start(command);
        wait_until(|| TcpStream::connect(&host).is_ok());
        broker
    };
    let publish = |reading: &str| {
        let arguments = ["-h", address, "-p", port, "-q", "1", "-t", "plant/boiler/temp", "-m", reading];
        assert!(Command::new(&publisher).args(arguments).status().unwrap().success());
    };
    let link = format!("mqtt://{host}/plant/+/temp");
    let shown = "#condition, #key, #summary div:first-child .figure";

    let broker = start_broker();
    let job = folder.serve(&format!("monitor {link}"));
    browser.open(&job);
    browser.sees_part("#links tr", &format!("{link}connected"));
    publish("72.5");
    browser.sees(shown, &["Live", "plant/boiler/temp", "72.5"]);

    broker.kill();
    browser.sees_part("#links tr", &format!("{link}down"));
    browser.sees(shown, &["Degraded", "plant/boiler/temp", "72.5"]);

    let _broker = start_broker();
    browser.sees_part("#links tr", &format!("{link}connected"));
    publish("73");
    browser.sees(shown, &["Live", "plant/boiler/temp", "73"]);
}
