//! Debug data outside the binary: that it is found, and that another build's is not used.

use faultmap_symbols::{Binary, DebugKind, Options, build_id_of};

use crate::workshop::{Workshop, assert_problem, assert_whole, chains, has_lines};

const SPLIT: &str = "objcopy --only-keep-debug lib.so lib.debug; strip lib.so";
const LINK: &str = "objcopy --add-gnu-debuglink=lib.debug lib.so";

fn build_id_path(shop: &Workshop) -> String {
    let id = build_id_of(&shop.path("lib.so")).unwrap().to_string();
    format!(".build-id/{}/{}.debug", &id[..2], &id[2..])
}

fn move_to(shop: &Workshop, from: &str, to: &str) {
    std::fs::create_dir_all(shop.path(to).parent().unwrap()).unwrap();
    std::fs::rename(shop.path(from), shop.path(to)).unwrap();
}

#[test]
fn the_build_id_is_the_one_given_to_the_linker() {
    let shop = Workshop::sample("", "-Wl,--build-id=0x00c0ffee12").unwrap();
    assert_eq!(build_id_of(&shop.path("lib.so")).unwrap().to_string(), "00c0ffee12");
    assert_eq!(build_id_of(&shop.path("sample.c")), None);
}

#[test]
fn a_build_id_leads_to_a_tree_a_sysroot_or_a_file_of_any_name() {
    let Some(shop) = Workshop::sample("objcopy strip", "") else { return };
    shop.sh(SPLIT);
    assert!(!has_lines(&shop.open("lib.so")));

    let in_tree = format!("root/usr/lib/debug/{}", build_id_path(&shop));
    move_to(&shop, "lib.debug", &in_tree);
    assert_whole(&shop.open_with_debug_dir("lib.so", "root/usr/lib/debug"), "tree");
    let mut options = Options::default();
    options.sysroots.push(shop.path("root"));
    let binary = Binary::open(&shop.path("lib.so"), &options).unwrap();
    assert_whole(&binary, "sysroot");
    let origin = binary.debug_origin().unwrap();
    assert_eq!((origin.kind, origin.path), (DebugKind::BuildId, shop.path(&in_tree)));

    let alone = Binary::find_by_build_id(binary.build_id().unwrap(), &options).unwrap();
    assert_whole(&alone, "the debug file alone");
    assert_eq!(alone.bytes_at(alone.symbols_named("visible")[0].address), None);

    move_to(&shop, &in_tree, "heap/a/b/anything");
    shop.sh("ln -s .. heap/a/loop; mkfifo heap/fifo");
    assert_whole(&shop.open_with_debug_dir("lib.so", "heap"), "any name");
}

#[test]
fn a_debuglink_is_followed_to_each_usual_place() {
    let Some(shop) = Workshop::sample("objcopy strip", "-Wl,--build-id=none") else { return };
    shop.sh(&format!("{SPLIT}; {LINK}"));
    move_to(&shop, "lib.so", "root/usr/lib/lib.so");
    let mut options = Options::default();
    options.sysroots.push(shop.path("root"));
    options.debug_dirs.push(shop.path("heap"));
    let mut at = "lib.debug".to_owned();
    for folder in
        ["root/usr/lib", "root/usr/lib/.debug", "root/usr/lib/debug/usr/lib", "root/usr/lib/debug/lib", "heap/deep"]
    {
        move_to(&shop, &std::mem::replace(&mut at, format!("{folder}/lib.debug")), &at);
        let binary = Binary::open(&shop.path("root/usr/lib/lib.so"), &options.clone()).unwrap();
        assert_whole(&binary, folder);
        assert_eq!(binary.debug_origin().unwrap().kind, DebugKind::DebugLink);
    }
}

#[test]
fn the_debug_file_of_another_build_is_refused() {
    for id in ["sha1", "none"] {
        let Some(shop) = Workshop::sample("objcopy strip", &format!("-Wl,--build-id={id}")) else { return };
        shop.sh(&format!("{SPLIT}; {LINK}; mv lib.so first.so"));
        shop.build("cc", &format!("-DOTHER -Wl,--build-id={id}"));
        shop.sh(SPLIT);
        let binary = shop.open("first.so");
        assert!(!has_lines(&binary) && binary.symbols_named("decoy").is_empty());
        assert_problem(&binary, "another build");
    }
}

#[test]
fn a_dwz_file_supplies_names_and_its_absence_is_reported() {
    for flags in ["", "--dwarf-5"] {
        let Some(shop) = Workshop::sample("dwz", "") else { return };
        shop.sh(&format!("cp lib.so twin.so; dwz {flags} -m common.debug lib.so twin.so"));
        assert_whole(&shop.open("lib.so"), flags);
        move_to(&shop, "common.debug", "heap/common.debug");
        assert_whole(&shop.open_with_debug_dir("lib.so", "heap"), flags);
        let without = shop.open("lib.so");
        assert!(has_lines(&without));
        assert_problem(&without, "common.debug");
    }
}

#[test]
fn a_moved_dwo_is_found_and_a_stale_one_is_refused() {
    let shop = Workshop::sample("", "-gsplit-dwarf").unwrap();
    shop.sh("mv lib.so first.so");
    move_to(&shop, "sample.dwo", "heap/objects/sample.dwo");
    shop.build("cc", "-gsplit-dwarf -DOTHER");
    assert_whole(&shop.open_with_debug_dir("first.so", "heap"), "moved");
    let stale = shop.open("first.so");
    assert!(has_lines(&stale) && chains(&stale).iter().all(|chain| chain.len() < 2));
    assert_problem(&stale, "another build");
}

#[test]
fn a_dwp_package_stands_in_for_the_dwo_files() {
    for (compiler, packer, version) in [("gcc", "dwp", 4), ("clang", "llvm-dwp", 4), ("clang", "llvm-dwp", 5)] {
        let Some(shop) = Workshop::with(&format!("{compiler} {packer}")) else { continue };
        shop.sh(&format!(
            "echo 'int first(int n) {{ return n * 7; }}' > first.c
             {compiler} -g -O2 -fPIC -ffunction-sections -gdwarf-{version} -gsplit-dwarf -c first.c sample.c
             {compiler} -shared first.o sample.o -o lib.so; {packer} first.dwo sample.dwo -o lib.so.dwp; rm *.dwo"
        ));
        assert_whole(&shop.open("lib.so"), packer);
    }
}

#[test]
fn mini_debug_info_adds_local_symbols_to_the_exports() {
    let Some(shop) = Workshop::sample("objcopy strip xz", "") else { return };
    shop.sh("objcopy --only-keep-debug lib.so mini; objcopy -S --keep-symbol=hidden mini; xz mini
         strip lib.so; objcopy --add-section .gnu_debugdata=mini.xz lib.so");
    let binary = shop.open("lib.so");
    for name in ["hidden", "visible"] {
        assert!(chains(&binary).contains(&vec![(name.to_owned(), 0)]), "{name}");
    }
    assert_eq!(binary.debug_origin().unwrap().kind, DebugKind::MiniDebugInfo);
}
