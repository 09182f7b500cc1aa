//! What keys and the mouse do to the state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossterm::event::{Event, KeyCode, MouseEventKind};

use super::Rig;
use super::incidents::{CRASHED, bare_map, case, job, recursion};
use crate::input::Failure;
use crate::model::{Facts, Movement, Process, Signal, SignalInfo, Source, SourceKind};
use crate::tui::app::Effect;
use crate::tui::views::Tab;
use crate::tui::worker::{Job, Reply};

fn rig() -> Rig {
    Rig::new(case(job(64)))
}

#[test]
fn arrows_and_vi_keys_move_and_stop_at_the_ends() {
    let mut rig = rig();
    assert_eq!(rig.place(), (CRASHED, 2));
    for (keys, frame) in [("j", 3), ("Up k", 1), ("G Down", 5), ("g Up", 0), ("End", 5), ("PageUp PageUp", 0)] {
        assert_eq!(rig.press(keys).place(), (CRASHED, frame), "{keys}");
    }
}

#[test]
fn tab_and_digits_change_the_view_and_escape_leads_home() {
    let mut rig = rig();
    for (keys, tab) in [("Tab", Tab::Map), ("BackTab BackTab", Tab::Log), ("4", Tab::Modules), ("Esc", Tab::Overview)] {
        assert_eq!(rig.press(keys).desk().tab, tab, "{keys}");
    }
}

#[test]
fn escape_retraces_the_links_that_were_followed() {
    let mut rig = rig();
    assert_eq!(rig.press("3 Home Enter").place().1, 5, "main is the root of the tree");
    assert_eq!(rig.press("m").desk().tab, Tab::Map);
    assert_eq!(rig.press("Esc").desk().tab, Tab::Overview);
    assert_eq!((rig.press("Esc").desk().tab, rig.place()), (Tab::Tree, (CRASHED, 2)));
}

#[test]
fn evidence_leads_to_its_frame() {
    assert_eq!(rig().press("Left Down Left Enter Enter").place(), (CRASHED, 3));
}

#[test]
fn a_filter_narrows_as_it_is_typed_and_escape_drops_it() {
    let mut rig = rig();
    rig.press("/ SOLVER").shows("2 of 6").lacks("exchange");
    assert_eq!(rig.press("Down Enter").place(), (CRASHED, 5));
    assert_eq!(rig.press("Esc").shows("exchange").place(), (CRASHED, 5));
    rig.press("/ mai").shows("1 of 6").press("Backspace Backspace").shows("4 of 6").press("Esc");
    rig.press("/ nothing Enter").shows("Nothing matches").press("Enter Down y Esc Esc").shows("exchange");
}

#[test]
fn a_number_finds_a_rank_inside_a_group() {
    let mut rig = rig();
    assert_eq!(rig.press("Left / 37 Enter").place().0, 37);
    rig.press("3 / 5 Enter").shows("exchange").lacks("MPI_Allreduce");
}

#[test]
fn brackets_step_through_the_ranks_and_keep_the_frame() {
    let mut rig = rig();
    assert_eq!(rig.press("] Down ] ]").place(), (2, 3));
    assert_eq!(rig.press("[ [ [").place(), (CRASHED, 2));
    rig.press("[").shows("first thread");
}

#[test]
fn an_address_is_shown_in_the_map_from_every_view() {
    for view in ["1", "2 f", "3", "4", "5", "6", "?"] {
        let mut rig = rig();
        rig.press(view).press(": 7e8000000010 Enter").shows("is in nvidia0, 0x10 into the mapping");
        assert!(rig.selected().contains("/dev/nvidia0"), "from {view}");
    }
}

#[test]
fn an_address_in_no_mapping_is_not_given_to_a_neighbour() {
    rig().press(": 0x7f0000201008 Enter").shows("unmapped").shows("libhalo.so code, 8 B away").lacks("is in");
    rig().press("] : 0x7f0000201008 Enter").shows("no memory map").lacks("is in");
    rig().press(": zebra Enter").shows("Expected an address");
}

#[test]
fn pasted_text_is_never_taken_for_keys() {
    let mut rig = rig();
    rig.send(Event::Paste("quit at ./libhalo.so(+0x120)[0x7f0000200120]\n".into()));
    assert!(!rig.app.has_quit);
    rig.press("Enter").shows("libhalo.so+0x120");
}

#[test]
fn the_map_folds_by_owner_and_sorts() {
    let mut rig = rig();
    assert_eq!(rig.press("2 f Home").selected(), "code /app/solver 8 KiB, 2 mappings");
    rig.press("Enter").shows("Owners › solver").lacks("libc.so.6 ").press("Esc").shows("/lib/libc.so.6");
    assert!(rig.press("s").selected().contains("4 GiB"));
    assert!(rig.press("n n").selected().contains("libc.so.6"), "the second mark is the pc");
}

#[test]
fn one_key_hides_the_inside_of_mpi() {
    let mut rig = rig();
    rig.press("3").shows("libmpi.so.40+0x700").press("i").shows("MPI_Allreduce").lacks("libmpi.so.40+0x700");
    rig.press("Home Left").lacks("MPI_Allreduce").press("Right").shows("MPI_Allreduce");
    assert!(rig.press("n").selected().starts_with("residual"));
    assert!(rig.press("n").selected().starts_with("step"));
}

#[test]
fn the_hex_view_follows_pointers_and_retraces_them() {
    let mut rig = rig();
    rig.press("5 Right Down Enter").shows("Bytes at 0x600000");
    rig.press("Right Enter").shows("Bytes at 0x600020").shows("boundary");
    rig.press("Esc").shows("Word at 0x600008").press("Esc").shows("Stack words");
    rig.press("Down Down Enter").shows("never read").lacks("Bytes at");
}

#[test]
fn a_frame_leads_to_its_line_in_the_log_and_back() {
    let mut rig = rig();
    assert!(rig.press("Down L").selected().contains("[ 3] /app/libhalo.so"));
    assert_eq!((rig.press("Down Enter").place(), rig.desk().tab), ((CRASHED, 4), Tab::Overview));
}

#[test]
fn a_long_log_is_read_a_window_at_a_time() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let filler = "x".repeat(900);
    std::fs::write(&log, String::from_iter((0..1000).map(|step| format!("step {step} {filler}\n")))).unwrap();
    let mut incident = job(8);
    incident.processes[CRASHED].facts.source = Some(Source::new("long.log", SourceKind::Log, Some(log.path().into())));
    let mut rig = Rig::new(case(incident)).sized(40, 6);
    assert!(rig.press("6").press(&"Down ".repeat(350)).selected().starts_with("step 350 "));
    assert!(rig.press("End").selected().starts_with("step 999 "));
    assert!(rig.press("Home").selected().starts_with("step 0 "));
}

#[test]
fn recursion_unfolds_to_every_frame() {
    let mut rig = Rig::new(case(recursion(5000)));
    assert_eq!(rig.press("Down Down").place(), (0, 5000));
    assert_eq!(rig.press("z Up").place(), (0, 4999));
    assert_eq!(rig.press("z").shows("repeat 2500 times").place(), (0, 1));
}

#[test]
fn the_mouse_selects_enters_and_scrolls() {
    let mut rig = rig();
    assert_eq!(rig.click("step").place(), (CRASHED, 4));
    rig.click("step").shows("Esc closes").click("Esc close ").lacks("Esc closes");
    assert_eq!(rig.mouse(MouseEventKind::ScrollDown, "63×").place().0, 0);
    assert_eq!(rig.press("[").click("2 Map").desk().tab, Tab::Map);
    assert!(rig.click("GNN").selected().contains("/dev/nvidia0"));
    assert!(rig.click("q quit").app.has_quit);
}

#[test]
fn copying_and_editing_take_the_selected_frame() {
    let mut rig = rig();
    rig.press("e").shows("No source file").press("Down e y Y");
    assert_eq!(rig.edited, [(PathBuf::from("testdata/tui/halo.c"), 5)]);
    assert!(
        rig.copied[0].starts_with("#3 0x7f0000200120 copy_edge at /src/halo.c:5 (libhalo.so+0x120) [unverified]\n")
    );
    assert_eq!(rig.copied[1].lines().count(), 7);
}

#[test]
fn saving_asks_before_it_replaces_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    std::fs::write(&path, "mine").unwrap();
    let mut rig = rig();
    rig.press("w Ctrl-u").send(Event::Paste(path.display().to_string())).press("Enter").shows("It exists");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "mine");
    rig.press("Enter").shows("Saved");
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    assert_eq!(report["processes"].as_array().unwrap().len(), 64);
}

#[test]
fn a_search_folder_resolves_everything_again() {
    let (demo, elsewhere) = (Path::new("testdata/demo"), tempfile::tempdir().unwrap());
    std::fs::copy(demo.join("core.zst"), elsewhere.path().join("core.zst")).unwrap();
    let mut rig = Rig::reading(vec![elsewhere.path().join("core.zst")]);
    rig.lacks("stencil.c").press("4 a no-such-folder Enter").shows("is not a folder");
    rig.press("a testdata/demo Enter").shows("Found 2 modules");
    assert_eq!(rig.desk().tab, Tab::Modules);
    rig.press("1").shows("stencil.c").shows("strip->halo->west");
}

#[test]
fn a_refresh_keeps_the_rank_and_a_failed_one_keeps_the_screen() {
    let mut rig = rig();
    rig.press("Left / 37 Enter");
    let mut later = job(64);
    later.processes.remove(0);
    rig.app.reply(Reply::Read(Some(Arc::new(case(later))), Vec::new()));
    assert_eq!(rig.shows("rank 37").place().0, 36);
    rig.app.reply(Reply::Read(None, vec![Failure::new("pid 4037", "no such process")]));
    rig.shows("Not refreshed: pid 4037").shows("rank 37");
}

#[test]
fn movement_between_samples_is_shown_for_groups_and_threads() {
    let mut incident = job(8);
    for (rank, process) in incident.processes.iter_mut().enumerate() {
        process.threads[0].movement = Some(if rank == 0 { Movement::Still } else { Movement::Spinning });
    }
    Rig::new(case(incident)).sized(160, 48).shows("1 still 6 spinning").press("]").shows("n00) · still");
}

#[test]
fn a_process_without_a_stack_can_be_selected() {
    let mut incident = job(8);
    let facts = Facts { rank: Some(8), signal: Some(SignalInfo::of(Signal::KILL)), ..Facts::default() };
    incident.processes.push(Process { facts, ..Process::default() });
    assert_eq!(Rig::new(case(incident)).press("Left End").shows("SIGKILL no backtrace").place().0, 8);
}

#[test]
fn a_bare_map_opens_on_the_map() {
    assert_eq!(Rig::new(case(bare_map(3))).desk().tab, Tab::Map);
}

#[test]
fn q_closes_a_sheet_first_and_ctrl_c_quits_from_anywhere() {
    assert!(!rig().press("? q").lacks("Esc closes").press("/ q Esc").app.has_quit);
    for keys in ["q", "? Ctrl-c", "/ a Ctrl-c", ": Ctrl-c"] {
        assert!(rig().press(keys).app.has_quit, "{keys}");
    }
}

#[test]
fn when_no_input_can_be_read_the_app_quits_with_the_reasons() {
    let rig = Rig::reading(vec!["no-such.log".into()]);
    assert!(rig.app.has_quit);
    assert_eq!(rig.app.failures[0].input, "no-such.log");
    Rig::reading(vec!["no-such.log".into(), "0x1234".into()])
        .shows("0x1234")
        .press("2")
        .click("1 warning")
        .shows("Not read: no-such.log");
}

#[test]
fn a_held_refresh_key_reads_the_process_once() {
    let mut live = case(job(8));
    live.is_live = true;
    let mut rig = Rig::new(live);
    for _ in 0..3 {
        rig.app.input(&Event::Key(KeyCode::Char('r').into()));
    }
    assert!(matches!(rig.app.take_effects()[..], [Effect::Job(Job::Read)]));
}

#[test]
fn an_empty_view_offers_the_process_that_would_fill_it() {
    for view in ["2", "5"] {
        assert_eq!(rig().press("]").press(view).shows("turn to rank 5").press("Enter").place(), (CRASHED, 2));
    }
}
