//! Processes that failed only because another one had gone.

use super::timeline::{Job, signal_of};
use crate::analysis::findings::{mentions, sentence};
use crate::analysis::phrases::{self, identity, process_name};
use crate::model::{Event, EventKind, Evidence, Finding, FindingKind, Process, Signal};

/// What transports say when the other end is no longer there.
const PEER_GONE: &str = "process_vm_readv(|process_vm_writev(|onnection reset by peer|onnection closed by peer\
    |onnection reset by remote peer|onnection closed by remote peer|remote process exited|retry count exceeded\
    |RETRY EXCEEDED|retry counter exceeded|Endpoint timeout|unexpectedly dropped";

fn complaint(process: &Process) -> Option<&str> {
    let is_gone =
        |message: &&str| mentions(message, PEER_GONE) && !mentions(message, "Operation not permitted|Invalid argument");
    process.facts.messages.iter().map(|message| &**message).find(is_gone)
}

/// A memory fault is a process's own, whatever it said before.
pub fn is_victim(process: &Process) -> bool {
    complaint(process).is_some() && !process.signal().is_some_and(|signal| signal.is_crash() && signal != Signal::ABRT)
}

fn peer_pid(message: &str) -> Option<u32> {
    message.split_once("v(pid=")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

const ADVICE: &str = "These stacks show only where the loss was noticed. Find out why the peer ended: its own output, its core, its node's dmesg.";

pub(super) fn rule(job: &Job) -> Option<Finding> {
    let processes = &job.incident.processes;
    let Some(&example) = job.victims.first() else {
        let event = job.events(EventKind::Message).find(|event| mentions(&event.text, PEER_GONE))?;
        return Some(
            Finding::new(
                FindingKind::PeerDied,
                false,
                "A process lost its connection to a peer that had died.",
                ADVICE,
            )
            .because([event]),
        );
    };
    let victims = || job.victims.iter().map(|&index| &processes[index]);
    let (victim, message) = (&processes[example], complaint(&processes[example])?);
    let said = Evidence {
        text: format!("{} printed: {message}", process_name(victim)),
        process: Some(example),
        ..Evidence::default()
    };
    let (who, each) = match job.victims.len() {
        1 => (format!("{} is a victim", process_name(victim)), "it"),
        _ => (format!("{} are victims", phrases::processes(victims())), "each"),
    };
    let host = victim.facts.host.as_deref();
    let is_shared = |pid: &u32| {
        victims().all(|other| complaint(other).and_then(peer_pid) == Some(*pid) && other.facts.host.as_deref() == host)
    };
    let Some(pid) = peer_pid(message).filter(is_shared) else {
        let summary = sentence(&format!("{who}: {each} lost its connection to a peer."));
        return Some(Finding::new(FindingKind::PeerDied, false, summary, ADVICE).because([said]));
    };
    let peer = processes.iter().find(|process| process.facts.pid == Some(pid) && process.facts.host.as_deref() == host);
    // The one process that was killed on that host, where the launcher gives no pids.
    let on_host =
        |event: &&Event| host.is_some() && event.host.as_deref() == host && signal_of(event) != Some(Signal::ABRT);
    let mut killed =
        job.events(EventKind::Killed).filter(on_host).filter(|event| event.pid.is_none_or(|named| named == pid));
    let suspect = killed
        .next()
        .filter(|event| killed.next().is_none() && event.ranks.as_ref().is_some_and(|ranks| ranks.len() == 1));
    let fate = match (peer.and_then(Process::signal), suspect) {
        (Some(signal), _) => format!("which died of {signal}"),
        (None, Some(event)) => {
            let rank = identity(event.ranks.as_ref(), None, None)?;
            format!("which printed no trace (probably {rank}, reported killed on the same host)")
        }
        (None, None) => "which printed no trace".to_owned(),
    };
    let verb = if message.contains("writev") { "writing to" } else { "reading from" };
    let summary = sentence(&format!("{who}: {each} was {verb} {}, {fate}.", identity(None, Some(pid), host)?));
    // The call also fails on a bad buffer in a peer that is alive and well.
    let is_certain =
        suspect.is_some() || peer.is_some_and(|peer| peer.signal().is_some()) || message.contains("No such process");
    Some(Finding::new(FindingKind::PeerDied, is_certain, summary, ADVICE).because([said]).because(suspect))
}
