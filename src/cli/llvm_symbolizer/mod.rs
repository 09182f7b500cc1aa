//! `faultmap llvm-symbolizer`: that tool's flags and line protocol, which the sanitizers speak.

mod answer;
mod json;
mod request;
mod text;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgAction, Parser, ValueEnum};
use faultmap_symbols::{ElfAddress, Location, Options};
use rustc_hash::FxHashMap;

use self::answer::Answer;
use self::request::{Request, parse_number};
use super::console;
use super::requests::{self, Output};
use super::stand_in::{DebugSearch, Module};

/// Stand in for llvm-symbolizer
#[derive(Parser)]
#[command(name = "llvm-symbolizer", version, disable_version_flag = true, args_override_self = true)]
pub struct Arguments {
    /// The executable or library. Without it, each request names its own
    #[arg(short = 'e', long, visible_alias = "exe", value_name = "FILE")]
    obj: Option<String>,
    /// Print each address before its answer
    #[arg(short, long, visible_alias = "print-address")]
    addresses: bool,
    /// Which names to print
    #[arg(long, value_name = "KIND", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "linkage", default_missing_value = "linkage")]
    functions: Names,
    /// Print linkage names (the default)
    #[arg(short, overrides_with = "functions")]
    f: bool,
    /// Print inlined calls (the default)
    #[arg(short, long, alias = "inlining", overrides_with = "no_inlines")]
    inlines: bool,
    /// Print one call for each address
    #[arg(long)]
    no_inlines: bool,
    /// Demangle names (the default)
    #[arg(short = 'C', long, overrides_with = "no_demangle")]
    demangle: bool,
    /// Print names as the linker knows them
    #[arg(long)]
    no_demangle: bool,
    /// Print file names without their folders
    #[arg(short = 's', long, overrides_with = "relativenames")]
    basenames: bool,
    /// Print file names without the folder that the compiler ran in
    #[arg(long)]
    relativenames: bool,
    /// Print each call on one line, or indent JSON
    #[arg(short, long)]
    pretty_print: bool,
    /// Print where each function starts as well
    #[arg(long)]
    verbose: bool,
    /// The form of the answers
    #[arg(long, value_name = "STYLE", default_value = "LLVM", ignore_case = true)]
    output_style: Style,
    /// Print N lines of the source around each place
    #[arg(long, value_name = "N", default_value_t = 0)]
    print_source_context_lines: u32,
    /// Subtract this from each address
    #[arg(long, value_name = "OFFSET", default_value = "0", value_parser = |text: &str| parse_number(text).ok_or("not a number"))]
    adjust_vma: u64,
    /// Look for the split DWARF package in this file's folder too
    #[arg(long, value_name = "FILE")]
    dwp: Option<PathBuf>,
    /// Flags that mean nothing for an ELF file.
    #[arg(long, hide = true, aliases = ["dsym-hint", "cache-size"])]
    default_arch: Option<String>,
    #[arg(long, hide = true, aliases = ["dia", "no-untag-addresses", "no-debuginfod", "use-symbol-table", "color"])]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "")]
    relative_address: Option<String>,
    /// Print the version
    #[arg(short = 'v', long, action = ArgAction::Version)]
    version: (),
    #[command(flatten)]
    search: DebugSearch,
    /// [CODE|DATA] [FILE] ADDR, where a bare number is decimal; read from stdin if there are none
    #[arg(value_name = "REQUEST")]
    requests: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Names {
    None,
    Short,
    Linkage,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "UPPER")]
enum Style {
    Llvm,
    Gnu,
    Json,
}

/// Parses the command line, which may have the spellings of older sanitizer runtimes and of pprof.
pub fn parse<T: Parser>() -> T {
    T::parse_from(std::env::args_os().map(|word| word.to_str().and_then(modern_spelling).map_or(word, Into::into)))
}

/// For `-inlining=false`, `-demangle`, `-obj=FILE` and their like.
fn modern_spelling(argument: &str) -> Option<String> {
    let flag = argument.strip_prefix("--").or(argument.strip_prefix('-'))?;
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    match (name, value) {
        ("inlining", "true" | "1") => Some("--inlines".into()),
        ("inlining", "false" | "0") => Some("--no-inlines".into()),
        ("demangle", "true" | "1") => Some("--demangle".into()),
        ("demangle", "false" | "0") => Some("--no-demangle".into()),
        ("f", "none" | "short" | "linkage") => Some(format!("--functions={value}")),
        ("inlining" | "demangle" | "functions" | "obj" | "default-arch" | "use-symbol-table", _) => {
            Some(format!("--{flag}"))
        }
        _ => None,
    }
}

pub fn run(arguments: Arguments) -> io::Result<ExitCode> {
    let mut options = arguments.search.options();
    options
        .debug_dirs
        .extend(arguments.dwp.iter().filter_map(|dwp| Some(std::path::absolute(dwp).ok()?.parent()?.into())));
    let mut server = Server { arguments: &arguments, options, modules: FxHashMap::default() };
    requests::answer(&arguments.requests, |lines, out| {
        if arguments.requests.is_empty() || arguments.output_style != Style::Json {
            return server.write_answers(lines, out);
        }
        // In JSON, the answers to the command line make one array.
        let values = server.locate(lines).into_iter().map(|located| {
            let (line, request, answer) = server.answer(located);
            json::value(&arguments, line, request.as_ref(), answer)
        });
        json::write(&values.collect(), &arguments, out)
    })?;
    Ok(ExitCode::SUCCESS)
}

/// A line of input, what it asks, and what is at that address.
type Located<'a> = (&'a str, Option<Request<'a>>, Location);

struct Server<'a> {
    arguments: &'a Arguments,
    options: Options,
    /// By the name that requests use. A file that cannot be opened keeps its error.
    modules: FxHashMap<String, Result<Module, String>>,
}

impl<'a> Server<'a> {
    fn write_answers(&mut self, lines: &[&str], out: &mut Output) -> io::Result<()> {
        let arguments = self.arguments;
        let located = self.locate(lines);
        let write = |located, out: &mut Vec<u8>| {
            let (line, request, answer) = self.answer(located);
            match arguments.output_style {
                Style::Json => json::write(&json::value(arguments, line, request.as_ref(), answer), arguments, out),
                _ => text::write(arguments, line, request.as_ref(), answer, out),
            }
        };
        requests::write_pages(located, out, |page, out| page.into_iter().try_for_each(|located| write(located, out)))
    }

    /// Looks up all the addresses of each file at once.
    fn locate<'b>(&mut self, lines: &[&'b str]) -> Vec<Located<'b>>
    where
        'a: 'b,
    {
        let default_file = self.arguments.obj.as_deref();
        let mut located: Vec<Located> =
            lines.iter().map(|&line| (line, Request::parse(line, default_file), Location::default())).collect();
        let mut by_file = FxHashMap::<&str, (Vec<ElfAddress>, Vec<&mut Location>)>::default();
        for (_, request, location) in &mut located {
            if let Some(request) = request {
                by_file.entry(request.file).or_default().extend([(self.address(request), location)]);
            }
        }
        for (file, (addresses, slots)) in by_file {
            if let Ok(module) = self.open(file) {
                slots.into_iter().zip(module.locate_all(&addresses)).for_each(|(slot, found)| *slot = found);
            }
        }
        located
    }

    fn answer<'b>(&self, (line, request, location): Located<'b>) -> (&'b str, Option<Request<'b>>, Answer) {
        let answer = request.as_ref().map_or(Answer::Unparsed, |request| match &self.modules[request.file] {
            Ok(module) => Answer::new(request.kind, module, self.address(request), location, self.arguments),
            Err(cause) => Answer::Failed(cause.clone()),
        });
        (line, request, answer)
    }

    fn address(&self, request: &Request) -> ElfAddress {
        ElfAddress(request.address.wrapping_sub(self.arguments.adjust_vma))
    }

    fn open(&mut self, file: &str) -> &mut Result<Module, String> {
        self.modules.entry(file.into()).or_insert_with(|| {
            let module = Module::open(Path::new(file), &self.options).map_err(|error| error.to_string());
            if let (Err(cause), false) = (&module, self.arguments.output_style == Style::Json) {
                console::complain(cause);
            }
            module
        })
    }
}
