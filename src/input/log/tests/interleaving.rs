//! Many ranks print at once, without labels: each frame returns to its own process, or is marked ambiguous.

use proptest::prelude::*;

use super::{check, read};
use crate::model::Capture;

/// Module, symbol and offset. The libraries keep their distances; the program lies anywhere.
const FRAMES: [(&str, &str, u64); 9] = [
    ("/lib64/libc.so.6", "", 0x3e6f0),
    ("/opt/lib/libmesh.so.2", "", 0x514c),
    ("/opt/lib/libmesh.so.2", "walk", 0x61f2),
    ("/opt/lib/libmesh.so.2", "walk", 0x61f2),
    ("/opt/lib/libplug.so", "step", 0x1a07),
    ("./tide", "run", 0x2b11),
    ("./tide", "main", 0x1d43),
    ("/lib64/libc.so.6", "__libc_start_main", 0x29d85),
    ("./tide", "_start", 0x10e5),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Printer {
    Mxm,
    Gfortran,
    OpenMpi,
    Glibc,
    Forrtl,
}

#[derive(Clone, Copy, Debug)]
struct Rank {
    libraries: u64,
    program: u64,
}

impl Rank {
    fn addresses(self) -> Vec<u64> {
        let base = |module| match module {
            "./tide" => self.program,
            "/lib64/libc.so.6" => self.libraries,
            "/opt/lib/libmesh.so.2" => self.libraries + 0x40_3000,
            _ => self.libraries - 0x460_7000,
        };
        FRAMES.iter().map(|&(module, _, offset)| base(module) + offset).collect()
    }

    /// What it prints, one write at a time.
    fn writes(self, printer: Printer, pid: usize) -> Vec<String> {
        let mut writes = vec![match printer {
            Printer::Mxm => "MXM: Got signal 11 (Segmentation fault)\n==== backtrace ====\n".to_owned(),
            Printer::Gfortran => {
                "Program received signal SIGSEGV: Segmentation fault - invalid memory reference.\n".to_owned()
            }
            Printer::OpenMpi => format!("[n07:{pid}] *** Process received signal ***\n"),
            Printer::Glibc => "caught a signal\n".to_owned(),
            Printer::Forrtl => "forrtl: severe (174): SIGSEGV, segmentation fault occurred\n".to_owned(),
        }];
        for (number, ((module, symbol, offset), address)) in FRAMES.into_iter().zip(self.addresses()).enumerate() {
            let offset = if symbol.is_empty() { offset } else { offset & 0xff };
            let glibc = format!("{module}({symbol}+{offset:#x})[{address:#x}]\n");
            writes.extend((printer == Printer::OpenMpi).then(|| format!("[n07:{pid}] [{number:2}] ")));
            writes.push(match printer {
                Printer::Mxm => format!("{number:2} {glibc}"),
                Printer::Gfortran => format!("#{number}  {address:#x} in ???\n"),
                Printer::Forrtl => {
                    format!("{}  {address:016X}  Unknown  Unknown  Unknown\n", crate::model::basename(module))
                }
                Printer::OpenMpi | Printer::Glibc => glibc,
            });
        }
        writes
    }
}

/// `turns` picks who writes next, and how many times in a row.
fn log_of(ranks: &[Rank], printer: Printer, turns: &[(usize, usize)]) -> String {
    let mut writers = Vec::from_iter(ranks.iter().zip(1000..).map(|(rank, pid)| rank.writes(printer, pid).into_iter()));
    let mut log = String::new();
    for &(who, count) in turns.iter().cycle() {
        let Some(who) = who.checked_rem(writers.len()) else { break };
        log.extend(writers[who].by_ref().take(count));
        writers.retain(|writer| writer.len() > 0);
    }
    log
}

/// Returns how many frames are marked ambiguous. All the others must be right.
fn verify(capture: &Capture, ranks: &[Rank]) -> Result<usize, TestCaseError> {
    prop_assert_eq!(capture.processes.len(), ranks.len());
    let mut ambiguous = 0;
    for process in &capture.processes {
        prop_assert_eq!(process.threads.len(), 1);
        let stack = process.threads[0].printed.as_ref().unwrap();
        let is_sure = |frame: &usize| !stack.frames[*frame].ambiguous;
        let sure = Vec::from_iter((0..stack.frames.len()).filter(is_sure));
        let fits = |rank: &Rank| {
            let mut own = rank.addresses().into_iter();
            sure.iter().all(|&frame| own.any(|address| stack.addresses.get(frame).is_some_and(|at| at.0 == address)))
        };
        let is_right =
            process.facts.pid.map_or_else(|| ranks.iter().any(fits), |pid| fits(&ranks[pid as usize - 1000]));
        prop_assert!(is_right, "frames of several ranks in {:x?}, sure of {sure:?}", stack.addresses);
        prop_assert!(stack.frames.len() == FRAMES.len() || !capture.warnings.is_empty());
        ambiguous += stack.frames.len() - sure.len();
    }
    prop_assert!(ambiguous == 0 || !capture.warnings.is_empty());
    Ok(ambiguous)
}

fn jobs(printers: &'static [Printer], is_pie: bool) -> impl Strategy<Value = (Vec<Rank>, String)> {
    let rank = (0..1u64 << 28, 0..1u64 << 28).prop_map(move |(libraries, program)| Rank {
        libraries: 0x7f00_0000_0000 + (libraries << 12),
        program: if is_pie { 0x5500_0000_0000 + (program << 12) } else { 0x40_0000 },
    });
    let turns = prop::collection::vec((0..64usize, 1..6usize), 1..200);
    let job = (prop::collection::vec(rank.no_shrink(), 2..24), prop::sample::select(printers), turns, any::<bool>());
    job.prop_map(|(ranks, printer, turns, is_flat)| {
        let log = log_of(&ranks, printer, &turns);
        (ranks, if is_flat { log.replace('\n', " ") } else { log })
    })
}

#[test]
fn numbered_frames_return_to_their_ranks_by_arithmetic_alone() {
    check(200, jobs(&[Printer::Mxm, Printer::Gfortran], false), |(ranks, log)| {
        prop_assert_eq!(verify(&read(log), &ranks)?, 0);
        Ok(())
    });
}

#[test]
fn a_frame_that_arithmetic_cannot_place_is_marked() {
    check(200, jobs(&[Printer::Mxm, Printer::Gfortran], true), |(ranks, log)| verify(&read(log), &ranks).map(drop));
}

#[test]
fn unnumbered_frames_return_to_their_ranks_or_are_marked() {
    for is_pie in [false, true] {
        check(100, jobs(&[Printer::Glibc, Printer::Forrtl], is_pie), |(ranks, log)| {
            verify(&read(log), &ranks).map(drop)
        });
    }
}

#[test]
fn open_mpi_frames_torn_from_their_prefixes_return_to_their_pids_or_are_marked() {
    for is_pie in [false, true] {
        check(100, jobs(&[Printer::OpenMpi], is_pie), |(ranks, log)| verify(&read(log), &ranks).map(drop));
    }
}
